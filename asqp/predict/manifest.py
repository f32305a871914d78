"""`asqp.json`: how an exported model's output is decoded. docs/models.md gives the format."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from asqp.data.style import Style
from asqp.errors import InputError
from asqp.files import read_text
from asqp.targets.orders import BASELINES, ORDERS
from asqp.targets.templates import template_for

if TYPE_CHECKING:
    from asqp.model.backbone import Backbone
    from asqp.model.codec import Codec

FORMAT = 1
MANIFEST_FILE = "asqp.json"


class Manifest(BaseModel, frozen=True):
    format: int = FORMAT
    version: str
    template: Literal["markers", "words", "capitalised", "commas"]
    fast: bool
    categories: Annotated[list[str], Field(min_length=1)]
    #: Those that were trained, the most frequent first.
    orders: Annotated[
        list[Annotated[str, Field(pattern=f"^({'|'.join((*ORDERS, *BASELINES))})$")]], Field(min_length=1)
    ]
    beams: Annotated[int, Field(ge=1, le=64)]
    constrained: bool
    views: Annotated[int, Field(ge=0, le=24)]
    vote_share: float
    style: Style
    #: Whether adapters were merged into the weights.
    adapted: bool
    settings: dict[str, Any]
    seed: int
    scores: dict[str, float]

    def codec(self, backbone: "Backbone") -> "Codec":
        return backbone.codec(template_for(self.template, self.orders[0]), self.categories, self.fast)


def read_manifest(folder: Path) -> Manifest:
    if not os.path.isfile(path := folder / MANIFEST_FILE):  # noqa: PTH113 (never raises)
        raise InputError(f"{folder}: there is no {MANIFEST_FILE} here. Give a folder that `asqp export` wrote.")
    try:
        content = json.loads(read_text(path))
        if content["format"] > FORMAT:
            raise InputError(f"{path}: a later version of asqp wrote this file. Upgrade asqp.")
        return Manifest.model_validate(content)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = f" at {error.errors()[0]['loc'][0]}" if isinstance(error, ValidationError) else ""
        raise InputError(f"{path}: the file is damaged{cause}. Export the model again.") from None
