"""A JSON Schema of sweep files, for editors. `load_sweep` has the last word on what is valid."""

from typing import Any

from asqp.config.settings import ABOUT, DEFAULTS, Settings
from asqp.data.datasets import BUILT_IN
from asqp.data.labels import MEANINGS
from asqp.engines import ENGINES
from asqp.registry import ORDER_STRATEGIES as STRATEGIES
from asqp.targets.orders import BASELINES, ORDERS

Schema = dict[str, Any]

#: Editors that read YAML 1.1 take 1e-4 for a string.
_EXPONENT = {"type": "string", "pattern": r"^[0-9.]+[eE][-+]?[0-9]+$"}
_WRITERS = ["rules", "bundled"]
_OFFERED = {
    "dataset": list(BUILT_IN),
    "teacher": _WRITERS,
    "attack": [*_WRITERS, "none"],
    "backbone": ["google-t5/t5-small", "google-t5/t5-base", "google/flan-t5-base"],
}


def _keys(properties: dict[str, Schema], *required: str) -> Schema:
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return schema | ({"required": list(required)} if required else {})


def _list(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _whole(low: int, high: int) -> Schema:
    return {"type": "integer", "minimum": low, "maximum": high}


def _named(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def _setting(name: str, field: Schema) -> Schema:
    kinds = field.get("anyOf") or [{key: field[key] for key in field if key not in ("title", "description", "default")}]
    if name == "order":
        kinds = [{"enum": [*STRATEGIES, *BASELINES, *ORDERS]}]
    kinds = kinds + [_EXPONENT] * any(kind.get("type") == "number" for kind in kinds)
    schema = {"description": f"Takes {ABOUT[name].described()}.", "default": field["default"], "anyOf": kinds}
    return schema | ({"examples": _OFFERED[name]} if name in _OFFERED else {})


def sweep_schema() -> Schema:
    number = {"anyOf": [{"type": "number"}, _EXPONENT]}
    share = {"type": "number", "exclusiveMinimum": 0, "maximum": 1}
    selector, seeds, rungs = _named("selector"), _list(_whole(0, 2**32)) | {"uniqueItems": True}, _list(share)
    amounts = {"cpu": _whole(1, 10**9), "gpu": {"type": "number", "minimum": 0, "maximum": 1}}
    span = _keys({"low": number, "high": number, "log": {"type": "boolean"}}, "low", "high")

    def overrides(changes: Schema) -> Schema:
        return _list(_keys({"when": selector, "set": changes}, "when", "set"))

    keys: dict[str, tuple[str, Schema]] = {
        "base": ("Settings of every cell.", _named("settings")),
        "axes": ("Every combination of these values is a cell.", _keys({n: _list(_named(n)) for n in DEFAULTS})),
        "overrides": ("Settings that follow an axis.", overrides(_named("settings"))),
        "exclude": ("Cells to leave out.", _list(selector)),
        "include": ("Cells beside the combinations.", _list(selector)),
        "seeds": ("Each cell has one run for each.", seeds),
        "baseline": ("The cells that differences are taken against. They are never pruned.", selector),
        "prune": (
            "At which shares of training weak cells stop, and which share goes on.",
            _keys(
                {"rungs": rungs, "keep": share, "never": _list(selector)}
                | {"within": _list({"enum": list(DEFAULTS)}), "bracket": _whole(2, 256)},
            ),
        ),
        "resources": ("What one run takes.", _keys(amounts | {"overrides": overrides(_keys(amounts))})),
        "fallback_dataset": ("Stands in for a benchmark that is missing.", {"enum": list(BUILT_IN)}),
        "keep_weights": ("Whose final weights stay on disk.", {"enum": ["best", "all", "none"]}),
        "log_text": ("Whether sentences go into the W&B logs and the report.", {"type": "boolean"}),
        "wandb": (
            "Where the logs go.",
            _keys(
                {"project": {"type": "string"}, "entity": {"type": "string"}, "mode": {"enum": ["online", "offline"]}}
            ),
        ),
        "search": (
            "Settings that Optuna tunes before the cells run.",
            _keys(
                {"ranges": _keys({name: {"anyOf": [span, _list(_named(name))]} for name in DEFAULTS})}
                | {"trials": _whole(1, 1000), "per": {"enum": ["cell", "backbone"]}, "tune_on": selector}
                | {"parallel": _whole(1, 256), "seeds": seeds, "rungs": rungs, "keep": share},
                "ranges",
            ),
        ),
        "retries": ("How often a launch tries a failed run again.", _whole(0, 100)),
        "checkpoint_minutes": ("The least time between two checkpoints.", {"type": "number", "minimum": 0}),
        "engine": ("How runs are computed. It changes no key.", {"enum": list(ENGINES)}),
        "polarities": (
            "What the data's other polarities stand for.",
            {"type": "object", "additionalProperties": {"enum": list(MEANINGS)}},
        ),
    }
    own = {key: {"description": text, "anyOf": [schema, {"type": "null"}]} for key, (text, schema) in keys.items()}
    name = {"description": "Names the sweep's folder and its logs.", "type": "string"}
    profiles = {"description": "Smaller sweeps. `cpu` is used where there is no GPU.", "type": "object"}
    shared = {key: _named(f"key-{key}") for key in own}
    fields = Settings.model_json_schema()["properties"]
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "asqp sweep file",
        **_keys({"name": name, **shared, "profiles": profiles | {"additionalProperties": _keys(shared)}}, "name"),
        "definitions": {name: _setting(name, field) for name, field in fields.items()}
        | {"settings": _keys({name: _named(name) for name in DEFAULTS})}
        | {"selector": _keys({name: {"anyOf": [_named(name), _list(_named(name))]} for name in DEFAULTS})}
        | {f"key-{key}": schema for key, schema in own.items()},
    }
