"""`asqp.json`: what an exported model is, and how its output is decoded. docs/models.md gives the format."""

import json
import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError, ValidationInfo, field_validator

from asqp.config.settings import DEFAULTS, Settings
from asqp.data.style import Style
from asqp.errors import InputError
from asqp.files import read_text
from asqp.registry import TEMPLATES
from asqp.targets.orders import BASELINES, ORDERS

FORMAT = 3
MANIFEST_FILE = "asqp.json"


class NamedPlugin(BaseModel, frozen=True):
    name: str
    #: The digest of the code that the model was trained with.
    identity: str


class MethodManifest(BaseModel, frozen=True):
    """What every exported model has."""

    format: int = 1
    version: str
    method: str = DEFAULTS["method"]
    #: Those that predicting needs. They are only named: the user says which code is run.
    plugins: list[NamedPlugin] = []
    categories: Annotated[list[str], Field(min_length=1)]
    style: Style
    settings: dict[str, Any]
    seed: int
    scores: dict[str, float]

    def attributes(self) -> dict[str, Any]:
        """What the method is created with."""
        settings = Settings.unchecked(self.settings | {"method": self.method})
        return {"settings": settings, "seed": self.seed, "categories": self.categories}


class Manifest(MethodManifest, frozen=True):
    """With how a model of the method `generate` is decoded."""

    template: str
    fast: bool
    #: Those that were trained, the most frequent first.
    orders: Annotated[
        list[Annotated[str, Field(pattern=f"^({'|'.join((*ORDERS, *BASELINES))})$")]], Field(min_length=1)
    ]
    beams: Annotated[int, Field(ge=1, le=64)]
    constrained: bool
    views: Annotated[int, Field(ge=0, le=24)]
    vote_share: float
    #: Whether adapters were merged into the weights.
    adapted: bool

    @field_validator("template")
    @classmethod
    def _is_known(cls, template: str, info: ValidationInfo) -> str:
        if not (info.data.get("plugins") or template in TEMPLATES):
            raise ValueError("unknown template")
        return template

    def attributes(self) -> dict[str, Any]:
        """These fields go before `settings`, which is only a record."""
        decoding = self.model_dump(include={"template", "beams", "constrained", "vote_share"})
        voting = {"order": "dlo", "top_k": self.views, "votes": bool(self.views)}
        model = {"recipe": "fast" if self.fast else "paper", "lora": int(self.adapted)}
        settings = Settings.unchecked(decoding | voting | model)
        return super().attributes() | {"settings": settings, "orders": [self.orders]}


class EnsembleManifest(MethodManifest, frozen=True):
    members: Annotated[int, Field(ge=2, le=50)]
    ensemble_share: Annotated[float, Field(ge=0, lt=1)]


def member_folder(ensemble: Path, number: int) -> Path:
    """From 1."""
    return ensemble / f"member-{number}"


def read_manifest(folder: Path) -> MethodManifest:
    if not os.path.isfile(path := folder / MANIFEST_FILE):  # noqa: PTH113 (never raises)
        raise InputError(f"{folder}: there is no {MANIFEST_FILE} here. Give a folder that `asqp export` wrote.")
    try:
        content = json.loads(read_text(path))
        if content["format"] > FORMAT:
            raise InputError(f"{path}: a later version of asqp wrote this file. Upgrade asqp.")
        kind = Manifest if content.get("method", DEFAULTS["method"]) == DEFAULTS["method"] else MethodManifest
        return (EnsembleManifest if "members" in content else kind).model_validate(content)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = f" at {error.errors()[0]['loc'][0]}" if isinstance(error, ValidationError) else ""
        raise InputError(f"{path}: the file is damaged{cause}. Export the model again.") from None
