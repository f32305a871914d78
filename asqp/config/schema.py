"""A JSON Schema of sweep files, for editors. `load_sweep` has the last word on what is valid."""

import re
from collections.abc import Callable
from typing import Any

from asqp.config.settings import ABOUT, REGISTRY_OF, Settings
from asqp.config.spec import KEYS, PROFILES, SPEC
from asqp.targets.orders import ORDERS

Schema = dict[str, Any]

#: Editors that read YAML 1.1 take 1e-4 for a string.
_EXPONENT = r"^[0-9.]+[eE][-+]?[0-9]+$"
_OPTION = r"^[A-Za-z][A-Za-z0-9_-]*\.[^.]+$"


def sweep_schema() -> Schema:
    declared, fields = SPEC.json_schema(), Settings.model_json_schema()["properties"]
    keys = {key: _for_editors(declared["properties"][key], declared["$defs"]) for key in KEYS}
    name = keys.pop("name")
    shared = {key: _named(f"key-{key}") for key in keys}
    profiles = _for_editors({"description": PROFILES.help, "type": "object"}) | {"additionalProperties": _keys(shared)}
    number = _for_editors({"type": "number"})
    span = _keys({"low": number, "high": number, "log": {"type": "boolean"}}) | {"required": ["low", "high"]}
    definitions = {
        "option": {"description": "An option of a plugin", "type": ["boolean", "number", "string", "null"]},
        "setting-name": {"anyOf": [{"enum": list(ABOUT)}, {"type": "string", "pattern": _OPTION}]},
        "settings": _each_setting(lambda value: value),
        "axes": _each_setting(_list),
        "selector": _each_setting(lambda value: {"anyOf": [value, _list(value)]}),
        "ranges": _each_setting(lambda value: {"anyOf": [span, _list(value)]}, searched=True),
        "built-in": _built_in_only(),
    }
    for key, schema in keys.items():
        notes = {note: schema.pop(note) for note in ("description", "default") if note in schema}
        definitions[f"key-{key}"] = notes | {"anyOf": [schema, {"type": "null"}]}
    no_plugins = {"properties": {"plugins": False}}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "asqp sweep file",
        **_keys({"name": name, **shared, "profiles": profiles}),
        "required": ["name"],
        "if": {"allOf": [no_plugins, {"properties": {"profiles": {"additionalProperties": no_plugins}}}]},
        "then": _named("built-in"),
        "definitions": {name: _setting(name, field) for name, field in fields.items()} | definitions,
    }


def offered(name: str) -> list[str]:
    """The values that are offered for a setting, whichever plugins are in use."""
    offers, registry = ABOUT[name].offers, REGISTRY_OF.get(name)
    added = registry.keys() - registry.built_in.keys() if registry else ()
    return [word for word in (offers() if offers else ()) if word.partition(":")[0] not in added]


def _setting(name: str, field: Schema) -> Schema:
    about, examples = ABOUT[name], offered(name)
    text = f"{about.help.rstrip('.')}. Takes {about.takes.format(', '.join(examples))}."
    schema: Schema = _for_editors(field | {"description": text})
    return schema | ({"examples": examples + list(ORDERS) * (name == "order")} if examples else {})


def _built_in_only() -> Schema:
    """In a file that names no plugins, another name of a class is a typo. This holds at every depth."""
    properties: Schema = {"polarities": True, "categories": True}
    for name in REGISTRY_OF:
        words = [re.sub(":.*", ":.+", word) for word in (*offered(name), *ORDERS * (name == "order"))]
        pattern = {"pattern": f"^({'|'.join(words)})$"}
        properties[name] = pattern | {"items": pattern}
    return {"properties": properties, "additionalProperties": _named("built-in"), "items": _named("built-in")}


def _for_editors(part: Any, classes: Schema | None = None) -> Any:
    """Pydantic's schema with its classes written out, and with plain text for Markdown."""
    if isinstance(part, list):
        return [_for_editors(item, classes) for item in part]
    if not isinstance(part, dict):
        return part
    if classes and "$ref" in part:
        part = classes[part["$ref"].rpartition("/")[2]] | part | {"additionalProperties": False}
    part = {key: _for_editors(value, classes) for key, value in part.items() if key not in ("$ref", "title")}
    if not isinstance(part.get("default"), str | int | float):  # any other stands for a key that is left out
        part.pop("default", None)
    if "description" in part:
        part["description"] = re.sub(r"\[(.*?)\]\(.*?\)|\*\*", r"\1", part["description"])
    if "definition" in part:
        part["allOf"] = [_named(part.pop("definition"))]
    if part.get("type") == "number":
        part |= {"type": ["number", "string"], "pattern": _EXPONENT}
    return part


def _each_setting(shape: Callable[[Schema], Schema], searched: bool = False) -> Schema:
    names = [name for name, about in ABOUT.items() if about.searchable or not searched]
    options = {"patternProperties": {_OPTION: shape(_named("option"))}}
    return _keys({name: shape(_named(name)) for name in names}) | options


def _keys(properties: dict[str, Schema]) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _list(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _named(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}
