"""How a key of a sweep file is declared to pydantic, and how pydantic's errors get a line and a remedy."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

from pydantic import (
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    GetPydanticSchema,
    TypeAdapter,
    ValidationError,
    WrapValidator,
)

from asqp.config.nodes import Node, no_key, not_allowed
from asqp.errors import suggestion


@dataclass(frozen=True)
class Key:
    #: What the key does, in Markdown, for the docs' tables and for editors.
    help: str
    #: The default as the docs give it, if that is more than a value.
    default: str | None = None

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> Any:
        """A field's `None` stands for a key that is left out, so a file cannot give it."""
        schema = handler(source)
        return schema["schema"] if schema["type"] == "nullable" else schema

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return handler(schema) | {"description": self.help}


class Refusal(ValueError):
    """A validator's message. `path` leads from the value that it was given to the part that is at fault."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path = path


def takes(wanted: str, options: Collection[str] = ()) -> WrapValidator:
    """Words the errors of the type and limits before it. `wanted` completes the sentence "Give ..."."""

    def check(value: Any, handler: Callable[[Any], Any]) -> Any:
        try:
            checked = handler(value)
        except ValidationError as error:
            if error.errors()[0]["loc"]:  # a part of the value, which has its own wording
                raise
            raise Refusal(not_allowed(value, wanted) + suggestion(value, options)) from None
        return value if isinstance(checked, float) else checked  # 1 stays 1, since 1.0 gives a study another key

    return WrapValidator(check)


def read_as(kind: Any) -> GetPydanticSchema:
    """For a field whose value is checked as another type than the one that the program sees."""
    return GetPydanticSchema(lambda _, handler: handler.generate_schema(kind))


def one_of(*options: str) -> GetPydanticSchema:
    return read_as(Annotated[Literal[options], takes(f"one of {', '.join(options)}", options)])


def must(holds: Callable[[Any], object], wanted: str) -> WrapValidator:
    """A rule for a value that has passed all that stands before it."""

    def check(value: Any, handler: Callable[[Any], Any]) -> Any:
        if not holds(checked := handler(value)):
            raise Refusal(not_allowed(value, wanted))
        return checked

    return WrapValidator(check)


def section(kind: type, example: str, missing: str = "") -> WrapValidator:
    """Words the errors of a dataclass. `missing` begins the message for a required key that is left out."""
    keys = [field.name for field in fields(kind)]

    def check(value: Any, handler: Callable[[Any], Any]) -> Any:
        if not isinstance(value, dict):
            raise Refusal(not_allowed(value, f"keys and values, such as {example}"))
        if unknown := [key for key in value if key not in keys]:
            raise Refusal(no_key(unknown[0], keys), unknown[0])
        try:
            return handler(value)
        except ValidationError as error:
            if any(each["type"] == "missing" for each in error.errors()):
                raise Refusal(f"{missing}, as in {example}.") from None
            raise

    return WrapValidator(check)


def validated(adapter: TypeAdapter[Any], node: Node, context: Any = None) -> Any:
    """The node's value as the adapter's type, or an `InputError` at the line of a part that is at fault."""
    try:
        return adapter.validate_python(node.plain(), context=context)
    except ValidationError as error:
        first = error.errors()[0]
    refusal = first.get("ctx", {}).get("error", first["msg"])
    for step in (*first["loc"], *getattr(refusal, "path", ())):
        if isinstance(node.value, list):
            node = node.value[int(step)]
        elif isinstance(node.value, dict):
            node = node.value.get(step, node)
    raise node.error(str(refusal))
