"""The settings that a method, an order strategy or a loss brings with it."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from asqp.errors import InputError, quoted

#: What a setting's value can be, so that it fits an axis, a key and a table's cell.
SCALARS = (bool, int, float, str, type(None))
STRICT = ConfigDict(strict=True, allow_inf_nan=False)
NAMES_MODEL = "names a model"
#: The type of an option that is a hub name or a folder. It is checked, located and keyed as `backbone` is.
ModelName = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$", max_length=1000), NAMES_MODEL]


class Options(BaseModel):
    """Subclass this inside a class that is registered as NAME. Each field is then the setting `NAME.field`."""

    model_config = STRICT | ConfigDict(frozen=True, extra="forbid", validate_default=True)

    @classmethod
    def check_fields(cls, owner: str) -> None:
        for name, field in cls.model_fields.items():
            if field.is_required():
                continue
            default = field.get_default(call_default_factory=True)
            try:
                TypeAdapter(field.rebuild_annotation(), config=STRICT).validate_python(default)
            except ValidationError as error:
                rule = error.errors()[0]["msg"].removeprefix("Input ")
                raise InputError(f"the default of {owner}.{name} is {quoted(default)}, and {rule}. Mend it.") from None
            if type(default) not in SCALARS:
                raise InputError(
                    f"the default of {owner}.{name} is {quoted(default)}. An option is a number, a string, true, false "
                    "or None, since a list in a sweep file is an axis. Use one of those."
                )
