"""The keys under which trainings and runs are stored. Equal keys mean equal results."""

from typing import Any

from asqp.config.plugins import plugins_of
from asqp.config.settings import ABOUT, EVALUATION_SETTINGS, OUTSIDE, PROMPT, Settings, default_of, names_model
from asqp.digests import digest
from asqp.labelling import prompts
from asqp.model.locate import Located
from asqp.plan.inputs import Inputs
from asqp.plan.outside import PATH
from asqp.rewrite import gate

#: Raise this when a change to the code changes what a training or its evaluation gives.
METHOD_VERSION = 1


def keys_for(
    settings: Settings, seeds: tuple[int, ...], inputs: Inputs, fold: int | None = None
) -> list[tuple[str, str]]:
    """The training key and the run's key for each seed.

    A run's key is `DEV-REST`. Runs with one `DEV` have the same dev scores, and share them in the store.
    """
    values, evaluation = _keyed_values(settings, inputs, fold)
    splits, is_outside = inputs.dataset(settings.dataset, fold).digests, settings.method == OUTSIDE
    others = [] if is_outside else [test_set.digest for test_set in inputs.test_sets()]
    attack = evaluation.pop("attack")
    rest = digest([attack, splits["test"]])[:12] + f"-{digest(others)[:8]}" * bool(others)
    # Another system's task is given the answers for one run's sentences, so its runs share none.
    own = [
        {PATH: [inputs.predictions(settings, seed).identity, evaluation, rest]} if is_outside else {} for seed in seeds
    ]
    trainings = [digest([METHOD_VERSION, values | its, seed]) for seed, its in zip(seeds, own, strict=True)]
    return [(key, f"{digest([key, evaluation, splits['dev']])}-{rest}") for key in trainings]


def member_keys(
    settings: Settings, seeds: tuple[int, ...], inputs: Inputs, fold: int | None = None
) -> list[tuple[str, ...]]:
    """For each seed, the training keys of the models that vote or label. The first is that of the cell without them."""
    if not (settings.is_vote or settings.teaches_itself):
        return [()] * len(seeds)
    values, _ = _keyed_values(settings.of_member(), inputs, fold)
    numbers = range(settings.ensemble)
    return [tuple(digest([METHOD_VERSION, values, seed, *[n] * bool(n)]) for n in numbers) for seed in seeds]


def member_seed(seed: int, number: int) -> int:
    """What a member trains by. The run's own seed draws the sentences for all of them."""
    return int(digest([seed, "member", number])[:7], 16) if number else seed


def labeller_identity(settings: Settings, inputs: Inputs) -> object:
    if model := settings.api_labeller:
        return f"api:{model}:{prompts.VERSION}:{settings.tries}"
    if settings.teaches_itself:  # the labels depend on how the pool is decoded
        return [settings.decoding, settings.ensemble_share]
    return inputs.label_file(settings).identity


def _keyed_values(settings: Settings, inputs: Inputs, fold: int | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """What counts of the training's settings, and of the evaluation's."""
    effective = settings.effective()
    values: dict[str, Any] = {"prompt": prompts.VERSION} if settings.method == PROMPT else {}
    # What a name stands for counts, not the name: a dataset may move, or change where it is.
    splits, plugins = inputs.dataset(settings.dataset, fold).digests, plugins_of(settings)
    for name, value in effective.items():
        about = ABOUT.get(name)
        if about and not about.keyed:
            continue
        if about and about.names == "dataset":
            values[name] = splits["train"]
        elif about and about.names == "text":
            values[name] = inputs.pool(settings, fold).identity
        elif (about and about.names == "labeller") or (name == f"{PROMPT}.model" and settings.api_labeller):
            values[name] = labeller_identity(settings, inputs)
        elif (about and about.names == "model") or names_model(name):
            values[name] = inputs.model(value, name).identity
        elif about and about.names == "teacher" and value != "none":
            values[name] = _rewrites_identity(settings, name, inputs)
        elif name in plugins:
            values[name] = [value, plugins[name].identity]
        elif value != default_of(name):
            values[name] = value

    evaluation = {name: values.pop(name) for name in EVALUATION_SETTINGS if name in values}
    if "select" in values:  # the weights then depend on how dev is scored
        scoring = {name: value for name, value in evaluation.items() if name != "attack"}
        values["selected_on"] = [scoring, splits["dev"]]
    return values, evaluation


def without_test_on(key: str) -> str:
    """The key that a run would have without the test sets of `test_on`, which add a third part to it."""
    return "-".join(key.split("-")[:2])


def scorer_key(model: Located) -> str:
    """The key of the order scores that this model gives."""
    # Releases before 0.5 scored without BART's leading <s>, which ranks the orders differently.
    return digest([METHOD_VERSION, model.identity, *["after <s>"] * model.is_bart()])


def _rewrites_identity(settings: Settings, setting: str, inputs: Inputs) -> list[object]:
    identity: list[object] = [inputs.writer(settings, setting).identity, gate.VERSIONS[settings.gate]]
    if settings.fluency:
        identity.append(inputs.model(settings.fluency, "fluency").identity)
    return identity
