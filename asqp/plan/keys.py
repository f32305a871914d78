"""The keys under which trainings and runs are stored. Equal keys mean equal results."""

from typing import Any

from asqp.config.settings import DEFAULTS, EVALUATION_SETTINGS, Settings
from asqp.digests import digest
from asqp.model.locate import Located
from asqp.plan.inputs import Inputs
from asqp.rewrite import gate

#: Raise this when a change to the code changes what a training or its evaluation gives.
METHOD_VERSION = 1


def keys_for(settings: Settings, seeds: tuple[int, ...], inputs: Inputs) -> list[tuple[str, str]]:
    """The training key and the run's key for each seed.

    A run's key is `DEV-REST`. Runs with one `DEV` have the same dev scores, and share them in the store.
    """
    effective = settings.effective()
    values: dict[str, Any] = {name: value for name, value in effective.items() if value != DEFAULTS[name]}

    # What a name stands for counts, not the name: a dataset may move, or change where it is.
    splits = inputs.dataset(settings.dataset).digests
    values["dataset"] = splits["train"]
    for name in {"backbone", "scorer"} & effective.keys():
        values[name] = inputs.model(effective[name], name).identity
    # The first three count with the rewrites that they bear on, and the last changes no result.
    for name in ("tries", "gate", "fluency", "gradient_checkpointing"):
        values.pop(name, None)
    for name in {"teacher", "attack"} & effective.keys():
        if effective[name] != "none":
            values[name] = _rewrites_identity(settings, name, inputs)

    evaluation = {name: values.pop(name) for name in EVALUATION_SETTINGS if name in values}
    rest = digest([evaluation.pop("attack"), splits["test"]])[:12]
    trainings = [digest([METHOD_VERSION, values, seed]) for seed in seeds]
    return [(key, f"{digest([key, evaluation, splits['dev']])}-{rest}") for key in trainings]


def scorer_key(model: Located) -> str:
    """The key of the order scores that this model gives."""
    # Releases before 0.5 scored without BART's leading <s>, which ranks the orders differently.
    return digest([METHOD_VERSION, model.identity, *["after <s>"] * model.is_bart()])


def _rewrites_identity(settings: Settings, setting: str, inputs: Inputs) -> list[object]:
    identity: list[object] = [inputs.writer(settings, setting).identity, gate.VERSIONS[settings.gate]]
    if settings.fluency:
        identity.append(inputs.model(settings.fluency, "fluency").identity)
    return identity
