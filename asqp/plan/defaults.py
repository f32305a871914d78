"""The defaults that depend on a cell's method, backbone or dataset."""

from collections.abc import Collection, Mapping
from typing import Any

from asqp.config.settings import DECODER_DEFAULTS, DEFAULTS
from asqp.plan.inputs import Inputs
from asqp.registry import METHODS


def cell_defaults(
    stated: Mapping[str, Any], inputs: Inputs, on_sample: Collection[str], as_first_release: bool
) -> dict[str, Any]:
    """`on_sample` are the names of datasets for which `sample` is used."""
    method = METHODS[stated.get("method", DEFAULTS["method"])]
    defaults: dict[str, Any] = method.cell_defaults()
    if method.generates_text and inputs.model((DEFAULTS | defaults | {**stated})["backbone"]).is_decoder_only():
        defaults |= DECODER_DEFAULTS
    if as_first_release:
        defaults["gate"] = "terms"
    if stated.get("dataset", DEFAULTS["dataset"]) in on_sample and (DEFAULTS | defaults | {**stated})["gate"] == "full":
        defaults |= {"teacher": "bundled", "attack": "bundled"}
    return defaults
