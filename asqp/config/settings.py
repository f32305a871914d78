"""The settings of one cell: their values, their defaults, and which of them have an effect."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from asqp.errors import InputError, quoted, suggestion
from asqp.targets.orders import BASELINES, ORDERS, SCORED_STRATEGIES, STRATEGIES

EVALUATION_SETTINGS = ("beams", "constrained", "votes", "vote_share", "attack", "eval_limit")


def _order(value: str) -> str:
    if value not in (*STRATEGIES, *BASELINES, *ORDERS):
        raise ValueError("unknown order")
    return value


def _teacher(value: str) -> str:
    if not re.fullmatch(r"rules|bundled|(file|api):.+", value):
        raise ValueError("unknown teacher")
    return value


def _attack(value: str) -> str:
    return value if value == "none" else _teacher(value)


def _takes(description: str, **rules: Any) -> Any:
    """A field whose description completes the sentence `NAME takes ...` in error messages."""
    return Field(description=description, **rules)


_Name = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$", max_length=1000)]
_Count = Annotated[int, Field(ge=1, le=1_000_000_000)]
_Share = Annotated[float, Field(ge=0, lt=1)]
_STRICT = ConfigDict(strict=True, allow_inf_nan=False)


class Settings(BaseModel):
    """docs/sweeps.md describes each setting. Defaults are left out of keys, so a default never changes."""

    model_config = _STRICT | ConfigDict(frozen=True, extra="forbid")

    dataset: Annotated[_Name, _takes("the name of a built-in dataset, a folder or a file")] = "rest15"
    fraction: Annotated[float, _takes("a share above 0 and up to 1, such as 0.25", gt=0, le=1)] = 1.0
    subset: Annotated[Literal["random", "first"], _takes("random or first")] = "random"
    order: Annotated[
        str,
        AfterValidator(_order),
        _takes(f"{', '.join((*STRATEGIES, *BASELINES))}, or one order such as at-ot-ac-sp"),
    ] = "at-ot-ac-sp"
    top_k: Annotated[int, _takes("a whole number from 1 to 24, the number of orders", ge=1, le=24)] = 3
    template: Annotated[
        Literal["markers", "words", "capitalised", "commas"], _takes("markers, words, capitalised or commas")
    ] = "markers"
    scorer: Annotated[_Name | None, _takes("a hub name, a folder, or null for the backbone")] = None
    entropy: Annotated[Literal["mean", "sum"], _takes("mean or sum")] = "mean"
    augment: Annotated[Literal["none", "hard", "normal", "bisada"], _takes("none, hard, normal or bisada")] = "none"
    tau: Annotated[_Count, _takes("a whole number of words from 1 up")] = 15
    teacher: Annotated[_Name, AfterValidator(_teacher), _takes("rules, bundled, file:PATH or api:MODEL")] = "rules"
    tries: Annotated[int, _takes("a whole number from 1 to 20", ge=1, le=20)] = 3
    gate: Annotated[Literal["full", "terms"], _takes("full or terms")] = "full"
    fluency: Annotated[_Name | None, _takes("a language model's hub name or folder, or null")] = None
    backbone: Annotated[_Name, _takes("a hub name or a folder")] = "google-t5/t5-base"
    lora: Annotated[int, _takes("a rank up to 4096, or 0 to train all weights", ge=0, le=4096)] = 0
    lora_alpha: Annotated[float | None, _takes("a number above 0, or null for twice the rank", gt=0)] = None
    lora_dropout: Annotated[_Share, _takes("a share from 0 to below 1")] = 0.0
    max_tokens: Annotated[_Count | None, _takes("a whole number from 1 up, or null for no limit")] = None
    gradient_checkpointing: Annotated[bool, _takes("true or false")] = False
    recipe: Annotated[Literal["paper", "fast"], _takes("paper or fast")] = "paper"
    freeze_embeddings: Annotated[bool, _takes("true or false")] = False
    epochs: Annotated[_Count, _takes("a whole number from 1 up")] = 20
    steps: Annotated[_Count | None, _takes("a whole number from 1 up, or null to go by epochs")] = None
    batch_size: Annotated[_Count, _takes("a whole number from 1 up")] = 16
    random_batches: Annotated[bool, _takes("true or false")] = False
    lr: Annotated[float, _takes("a number above 0, such as 1e-4", gt=0)] = 1e-4
    schedule: Annotated[Literal["linear", "cosine", "constant"], _takes("linear, cosine or constant")] = "linear"
    warmup: Annotated[_Share, _takes("a share of the updates, from 0 to below 1")] = 0.0
    weight_decay: Annotated[float, _takes("a number from 0 up", ge=0)] = 0.0
    clip: Annotated[float, _takes("a gradient norm, or 0 for no clipping", ge=0)] = 1.0
    dropout: Annotated[_Share | None, _takes("a share from 0 to below 1, or null for the backbone's")] = None
    beams: Annotated[int, _takes("a whole number from 1 to 64", ge=1, le=64)] = 1
    constrained: Annotated[bool, _takes("true or false")] = False
    votes: Annotated[bool, _takes("true or false")] = False
    vote_share: Annotated[_Share, _takes("a share of the orders, from 0 to below 1")] = 0.5
    attack: Annotated[_Name, AfterValidator(_attack), _takes("rules, bundled, file:PATH, api:MODEL or none")] = "rules"
    eval_limit: Annotated[_Count | None, _takes("a whole number from 1 up, or null for all sentences")] = None

    @model_validator(mode="before")
    @classmethod
    def _fast_freezes_embeddings(cls, values: Any) -> Any:
        if isinstance(values, dict) and values.get("recipe") == "fast":
            return {"freeze_embeddings": True, **values}
        return values

    @model_validator(mode="before")
    @classmethod
    def _votes_are_constrained(cls, values: Any) -> Any:
        return values | {"constrained": True} if isinstance(values, dict) and values.get("votes") is True else values

    @property
    def views(self) -> int:
        """How many targets each training sentence has."""
        return self.top_k if self.order in STRATEGIES else 1

    @property
    def voters(self) -> int:
        """How many orders vote on a sentence's quads."""
        return self.views if self.votes and self.views > 1 else 0

    def effective(self) -> dict[str, Any]:
        """The settings that have an effect on this cell. Two cells are equal when these are."""
        scored = self.order in SCORED_STRATEGIES
        writers = [self.teacher] * (self.augment != "none") + [self.attack] * (self.attack != "none")
        applies = {
            "subset": self.fraction < 1,
            "top_k": self.order in STRATEGIES,
            "template": self.order not in BASELINES,
            "scorer": scored and self.scorer != self.backbone,
            "entropy": scored,
            "tau": self.augment in ("hard", "bisada"),
            "teacher": self.augment != "none",
            "tries": any(writer.startswith("api:") for writer in writers),
            "gate": bool(writers),
            "fluency": bool(writers),
            "lora_alpha": bool(self.lora) and self.lora_alpha != 2 * self.lora,
            "lora_dropout": bool(self.lora),
            "freeze_embeddings": not self.lora,
            "epochs": self.steps is None,
            "votes": self.views > 1,
            "vote_share": bool(self.voters),
        }
        return {name: value for name, value in vars(self).items() if value is not None and applies.get(name, True)}

    def conflict(self) -> str | None:
        """Why the settings cannot work together, with the remedy."""
        several = self.order in STRATEGIES and (self.top_k > 1 or self.order.startswith("ilo"))
        if several and self.template == "commas":
            return (
                "the commas template has no markers, so several orders cannot be told apart when parsing. "
                "Use one order, or dlo with top_k 1, or another template, or exclude the cell."
            )
        return None


DEFAULTS = dict(vars(Settings()))
#: What a cell with a decoder-only backbone has where the sweep is silent: the values of the Bi-SADA paper.
DECODER_DEFAULTS = {
    "lora": 64,
    "lora_dropout": 0.05,
    "lr": 2e-4,
    "schedule": "cosine",
    "warmup": 0.03,
    "batch_size": 32,
    "max_tokens": 1024,
    "gradient_checkpointing": True,
}


def varying(cells: Sequence[Mapping[str, Any]]) -> list[str]:
    """The settings that tell cells apart, given their effective settings.

    `top_k: 3` beside a `paraphrase` cell does not, but `dropout: 0` beside the backbone's own dropout does.
    """

    def values(name: str) -> set[Any]:
        found = {cell.get(name) for cell in cells}
        return found if DEFAULTS[name] is None else found - {None}

    return [name for name in DEFAULTS if len(values(name)) > 1]


def label(cell: Mapping[str, Any], names: Sequence[str]) -> str:
    """A cell in a few words, such as `order=dlo top_k=3`."""
    return " ".join(f"{name}={cell[name]}" for name in names if name in cell) or f"order={cell['order']}"


@cache
def _adapter(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(Settings.model_fields[name].rebuild_annotation(), config=_STRICT)


def checked_setting(name: str, value: object, place: str) -> Any:
    """The value in its normal form (a `fraction` of 1 is 1.0), or an error that starts with `place`."""
    if name not in DEFAULTS:
        remedy = suggestion(name, DEFAULTS) or f" The settings are {', '.join(DEFAULTS)}."
        raise InputError(f"{place}: there is no setting {quoted(name)}.{remedy}")
    try:
        return _adapter(name).validate_python(value)
    except ValidationError:
        field = Settings.model_fields[name]
        words = {
            "order": (*STRATEGIES, *BASELINES, *ORDERS),
            "teacher": ("rules", "bundled"),
            "attack": ("rules", "bundled", "none"),
        }.get(name) or [word for word in get_args(field.annotation) if isinstance(word, str)]
        hint = " To try several values, list them under axes." if isinstance(value, list) else ""
        raise InputError(
            f"{place}: {quoted(value)} is not allowed: {name} takes {field.description}."
            f"{hint or suggestion(value, words)}"
        ) from None
