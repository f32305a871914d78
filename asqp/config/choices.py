"""The parts of a sweep file whose keys are settings. Plugins add settings, so they are looked up at each use."""

from collections.abc import Callable, Collection
from typing import Annotated, Any

from pydantic import AfterValidator, ValidationInfo, WithJsonSchema

from asqp.config.nodes import not_allowed
from asqp.config.setting_check import checked_setting
from asqp.config.settings import DEFAULTS, setting_fields
from asqp.config.validation import Refusal, takes
from asqp.errors import InputError, quoted, suggestion


def dotted_spelling(name: str, value: Any, keys: Collection[str] = ()) -> str:
    """A hint for an unknown name that seems to hold options, as in `lexicon: {min_count: 2}`, or else nothing."""
    inner, known = next(iter(value), "") if isinstance(value, dict) else "", setting_fields()
    is_typo = inner in (*known, "low", "high", "log") or suggestion(name, (*DEFAULTS, *keys))
    if not inner or (is_typo and f"{name}.{inner}" not in known):
        return ""
    return f" A plugin's option is a setting with a dot in its name, such as {quoted(f'{name}.{inner}')}."


def setting_value(name: str, value: Any, *path: str | int) -> Any:
    """`path` leads from the setting's name to this value."""
    try:
        return checked_setting(name, value, "")
    except InputError as error:
        raise Refusal(str(error).removeprefix(": ") + dotted_spelling(name, value), name, *path) from None


def setting_values(name: str, given: Any) -> list[Any]:
    """The distinct values of a list, or a single value as a list."""
    if not isinstance(given, list):
        return [setting_value(name, given)]
    if not given:
        raise Refusal("the list is empty. Give it a value, or remove the key.", name)
    return list(dict.fromkeys(setting_value(name, value, n) for n, value in enumerate(given)))


def each_setting(read: Callable[[str, Any], Any], if_empty: str = "") -> AfterValidator:
    """`if_empty` is the message where a setting must be named. The context is the keys of the file's top level."""

    def check(given: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        if if_empty and not given:
            raise Refusal(if_empty)
        for name in given:
            if (key := "seeds" if name == "seed" else name) in (info.context or ()):
                raise Refusal(f"{name} is not a setting. Put `{key}:` at the top level of the file.", name)
        return {name: read(name, value) for name, value in given.items()}

    return AfterValidator(check)


def defined_as(definition: str) -> WithJsonSchema:
    """Stands for one of the definitions that `sweep_schema` builds from the settings."""
    return WithJsonSchema({"definition": definition})


def _axis(name: str, given: Any) -> list[Any]:
    if not isinstance(given, list) and name in setting_fields():
        raise Refusal(not_allowed(given, "a list, such as [1, 3], or move a single value to base"), name)
    return setting_values(name, given)


def _setting_name(name: Any) -> Any:
    if name not in (known := list(setting_fields())):
        raise Refusal(not_allowed(name, f"one of {', '.join(known)}") + suggestion(name, known))
    return name


SettingName = Annotated[Any, AfterValidator(_setting_name), defined_as("setting-name")]
Values = Annotated[
    dict[str, Any], takes("keys and values, such as {epochs: 5}"), each_setting(setting_value), defined_as("settings")
]
Axes = Annotated[
    dict[str, Any], takes("keys and values, such as {top_k: [1, 3]}"), each_setting(_axis), defined_as("axes")
]
Selector = Annotated[
    dict[str, Any],
    takes("keys and values, such as {order: [dlo, ilo], top_k: 3}"),
    each_setting(setting_values, "no setting is named, which would select every cell. Name one, as in {order: gas}."),
    defined_as("selector"),
]
Selectors = Annotated[tuple[Selector, ...], takes("a list, such as [{order: gas}]")]
