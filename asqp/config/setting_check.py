"""Checking a value that a user gives for one setting, with a remedy where it is not allowed."""

from functools import cache
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from asqp.config.options import SCALARS, STRICT
from asqp.config.settings import ABOUT, REGISTRY_OF, Settings, is_option, setting_fields
from asqp.errors import InputError, quoted, suggestion
from asqp.targets.orders import ORDERS


@cache
def _adapter(field: FieldInfo) -> TypeAdapter[Any]:
    return TypeAdapter(field.rebuild_annotation(), config=STRICT)


def checked_setting(name: str, value: object, place: str) -> Any:
    """The value in its normal form (a `fraction` of 1 is 1.0), or an error that starts with `place`."""
    if (field := Settings.model_fields.get(name) or setting_fields().get(name)) is None:
        owner, known = name.partition(".")[0], list(setting_fields())
        remedy = suggestion(name, known) or f" The settings are {', '.join(known)}."
        if is_option(name) and not any(owner in registry for registry in REGISTRY_OF.values()):
            remedy = f" If {quoted(owner)} is a plugin's, name its file under `plugins`.{suggestion(name, known)}"
        raise InputError(f"{place}: there is no setting {quoted(name)}.{remedy}")
    about = ABOUT.get(name)
    try:
        if type(checked := _adapter(field).validate_python(value)) in SCALARS:
            return checked
        rule = "is no number, string or truth value"
    except ValidationError as error:
        rule = f"takes {about.described()}" if about else error.errors()[0]["msg"].removeprefix("Input ")
    words = [word for word in get_args(field.annotation) if isinstance(word, str)]
    words += [*about.offers(), *ORDERS * (name == "order")] if about and about.offers else []
    hint = " To try several values, list them under axes." if isinstance(value, list) else suggestion(value, words)
    if not hint and name in REGISTRY_OF and isinstance(value, str):
        hint = " If it is a plugin's, name its file under `plugins`."
    raise InputError(f"{place}: {quoted(value)} is not allowed: {name} {rule.rstrip('.')}.{hint}")
