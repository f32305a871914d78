"""The settings of one cell. Each is declared here, and keys, the schema, columns and the docs' table follow."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.fields import FieldInfo

from asqp.config.declaration import About
from asqp.config.options import NAMES_MODEL, STRICT
from asqp.data.datasets import BUILT_IN
from asqp.errors import InputError
from asqp.registry import LOSSES, METHODS, ORDER_STRATEGIES, TEACHERS, TEMPLATES, Registry
from asqp.targets.orders import BASELINES, ORDERS, is_strategy

#: The method that stands for another system's predictions.
OUTSIDE = "predictions"
PROMPT = "prompt"
#: The methods that train nothing. They have no use for more data or more models, and are not pruned.
UNTRAINED = (OUTSIDE, PROMPT)
#: The `unlabelled` that stands for the training sentences outside the fraction, and the `labeller` that is the run's.
REST, SELF = "rest", "self"
#: The settings whose value may be the name of a registered class.
REGISTRY_OF = {
    "method": METHODS,
    "order": ORDER_STRATEGIES,
    "template": TEMPLATES,
    "loss": LOSSES,
    "teacher": TEACHERS,
    "attack": TEACHERS,
}


def _among(registry: Registry, *others: str) -> AfterValidator:
    def check(value: str) -> str:
        if value not in others and not registry.accepts(value):
            raise ValueError(f"unknown {registry.kind}")
        return value

    return AfterValidator(check)


_Name = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$", max_length=1000)]
_Count = Annotated[int, Field(ge=1, le=1_000_000_000)]
_Share = Annotated[float, Field(ge=0, lt=1)]
_BOOLEAN, _COUNT = "true or false", "a whole number from 1 up"


class Settings(BaseModel):
    """Defaults are left out of keys, so a default never changes. Options such as `lexicon.min_count` are extras."""

    model_config = STRICT | ConfigDict(frozen=True, extra="allow")
    #: Planning asks each cell for `effective` twenty times. A slot is left out of copies, pickles and comparisons.
    __slots__ = ("_effective",)

    # fmt: off
    dataset: Annotated[_Name, About(
        "data", "{}, a folder or a file", "A benchmark, the sample, or [your own data](data.md#your-own-data)",
        offers=lambda: BUILT_IN, names="dataset", searchable=False,
    )] = "rest15"
    fraction: Annotated[float, Field(gt=0, le=1), About(
        "data", "a share above 0 and up to 1, such as 0.25", "How many of the training sentences are used",
    )] = 1.0
    subset: Annotated[Literal["random", "first"], About(
        "data", "random or first", "Which sentences those are. `random` draws them by the seed.",
        applies=lambda s: s.fraction < 1,
    )] = "random"
    method: Annotated[str, _among(METHODS), About(
        "training", "one of {}",
        "The way from sentences to quads. [Each has its own defaults](systems.md). [Plugins](extending.md) add others.",
        offers=lambda: METHODS, names="class", every_method=True,
    )] = "generate"
    order: Annotated[str, _among(ORDER_STRATEGIES, *BASELINES, *ORDERS), About(
        "training", "{}, or one order such as at-ot-ac-sp", "In which orders a quad's four elements are written",
        offers=lambda: (*ORDER_STRATEGIES, *BASELINES), names="class",
    )] = "at-ot-ac-sp"
    top_k: Annotated[int, Field(ge=1, le=24), About(
        "training", "a whole number from 1 to 24, the number of orders", "Orders for each sentence",
        applies=lambda s: is_strategy(s.order), with_order=True,
    )] = 3
    template: Annotated[str, _among(TEMPLATES), About(
        "training", "one of {}", "How a quad is written in a target",
        applies=lambda s: s.order not in BASELINES, offers=lambda: TEMPLATES, names="class",
    )] = "markers"
    scorer: Annotated[_Name | None, About(
        "training", "a hub name, a folder, or null for the backbone", "The model that scores the orders",
        applies=lambda s: s.scores_orders and s.scorer != s.backbone, default="The backbone", names="model",
        with_order=True,
    )] = None
    entropy: Annotated[Literal["mean", "sum"], About(
        "training", "mean or sum", "Whether an order's score is its entropy for a token or for a target",
        applies=lambda s: s.scores_orders, with_order=True,
    )] = "mean"
    augment: Annotated[Literal["none", "hard", "normal", "bisada"], About(
        "data", "none, hard, normal or bisada", "Which [rewrites](robustness.md) join the training sentences",
    )] = "none"
    tau: Annotated[_Count, About(
        "data", "a whole number of words from 1 up", "Sentences with fewer words are hardened",
        applies=lambda s: s.augment in ("hard", "bisada"),
    )] = 15
    teacher: Annotated[_Name, _among(TEACHERS), About(
        "data", "one of {}", "[Who writes](robustness.md#teachers) the training rewrites",
        applies=lambda s: s.augment != "none", offers=TEACHERS.spellings, default="`rules`; `bundled` on `sample`",
        names="teacher",
    )] = "rules"
    tries: Annotated[int, Field(ge=1, le=20), About(
        "data", "a whole number from 1 to 20", "How often an `api:` model is asked for a reply that passes",
        applies=lambda s: s.api_labeller or any(map(api_model, s.teachers)), keyed=False,
    )] = 3
    gate: Annotated[Literal["full", "terms"], About(
        "data", "full or terms", "[Which checks](robustness.md#the-gate) a rewrite must pass",
        applies=lambda s: s.teachers, keyed=False,
    )] = "full"
    fluency: Annotated[_Name | None, About(
        "data", "a language model's hub name or folder, or null", "A model by whose perplexity the gate also rejects",
        applies=lambda s: s.teachers, names="model", keyed=False,
    )] = None
    unlabelled: Annotated[_Name | None, About(
        "data", "rest, a file of text, or null",
        "Sentences that [a model labels](fewlabels.md#self-training), and that the run then trains on too",
        applies=lambda s: s.self_trains, offers=lambda: (REST,), default="None", names="text",
    )] = None
    labeller: Annotated[_Name, Field(pattern=r"^(self|(api|file):[^\x00-\x1f]+)$"), About(
        "data", "self, api:MODEL or file:PATH", "Who labels them",
        applies=lambda s: s.self_trains, offers=lambda: (SELF,), names="labeller",
    )] = SELF
    label_confidence: Annotated[float, Field(ge=0, le=1), About(
        "training", "a number from 0 to 1", "A sentence is kept if each of its quads has at least this confidence",
        applies=lambda s: s.self_trains and (s.labeller == SELF or (s.api_labeller and s.label_samples > 1)),
        every_method=True, same_code=True,
    )] = 0.7
    label_shots: Annotated[int, Field(ge=0, le=1000), About(
        "data", "a whole number from 0 to 1000", "How many of the run's sentences an `api:` labeller is shown",
        applies=lambda s: s.self_trains and s.api_labeller, searchable=False,
    )] = 20
    label_samples: Annotated[int, Field(ge=1, le=20), About(
        "data", "a whole number from 1 to 20", "How many of an `api:` labeller's replies vote on a sentence",
        applies=lambda s: s.self_trains and s.api_labeller, searchable=False,
    )] = 1
    ensemble: Annotated[int, Field(ge=1, le=50), About(
        "training", "a whole number from 1 to 50", "How many models [vote](fewlabels.md#ensembles) on each quad",
        applies=lambda s: s.method not in UNTRAINED, every_method=True,
    )] = 1
    backbone: Annotated[_Name, About(
        "training", "a hub name or a folder",
        "The pretrained model. A decoder-only one has [other defaults](methods.md#decoder-only-backbones).",
        offers=lambda: ("google-t5/t5-small", "google-t5/t5-base", "google/flan-t5-base"), names="model",
        with_order=True,
    )] = "google-t5/t5-base"
    lora: Annotated[int, Field(ge=0, le=4096), About(
        "training", "a rank up to 4096, or 0 to train all weights", "Adapters on all linear layers but the last",
        decoder_default=64,
    )] = 0
    lora_alpha: Annotated[float | None, Field(gt=0), About(
        "training", "a number above 0, or null for twice the rank", "The adapters' scale",
        applies=lambda s: s.lora and s.lora_alpha != 2 * s.lora, default="Twice the rank", same_code=True,
    )] = None
    lora_dropout: Annotated[_Share, About(
        "training", "a share from 0 to below 1", "The adapters' dropout",
        applies=lambda s: s.lora, decoder_default=0.05, same_code=True,
    )] = 0.0
    max_tokens: Annotated[_Count | None, About(
        "training", f"{_COUNT}, or null for no limit", "The most tokens of a training input and its target together",
        default="No limit", decoder_default=1024,
    )] = None
    gradient_checkpointing: Annotated[bool, About(
        "training", _BOOLEAN, "Less memory for more time. It changes no result and no key.",
        decoder_default=True, keyed=False,
    )] = False
    recipe: Annotated[Literal["paper", "fast"], About(
        "training", "paper or fast", "The published training, or [a quicker one](methods.md#recipes)",
    )] = "paper"
    freeze_embeddings: Annotated[bool, About(
        "training", _BOOLEAN, "Leave the embeddings and the output layer as they are",
        applies=lambda s: not s.lora, default="`true` under `fast`",
    )] = False
    loss: Annotated[str, _among(LOSSES), About(
        "training", "one of {}",
        "What training minimises, such as [UAUL](systems.md#uaul). [Plugins](extending.md) add others.",
        offers=lambda: LOSSES, names="class",
    )] = "cross-entropy"
    epochs: Annotated[_Count, About(
        "training", _COUNT, "Passes over the training sentences", applies=lambda s: s.steps is None, same_code=True,
    )] = 20
    steps: Annotated[_Count | None, About(
        "training", f"{_COUNT}, or null to go by epochs",
        "A number of updates in place of `epochs`, so that cells with more examples get no more of them",
        same_code=True,
    )] = None
    select: Annotated[Literal["last", "best-dev"], About(
        "training", "last or best-dev", "[Which epoch](evaluation.md#the-best-epoch) is tested and exported",
    )] = "last"
    batch_size: Annotated[_Count, About(
        "training", _COUNT, "Input-target pairs for each update. `fast` rounds it to whole sentences.",
        decoder_default=32,
    )] = 16
    random_batches: Annotated[bool, About(
        "training", _BOOLEAN, "[Mix lengths](methods.md#training) in a batch, in place of grouping like ones",
    )] = False
    lr: Annotated[float, Field(gt=0), About(
        "training", "a number above 0, such as 1e-4", "AdamW's learning rate", decoder_default=2e-4, same_code=True,
    )] = 1e-4
    schedule: Annotated[Literal["linear", "cosine", "constant"], About(
        "training", "linear, cosine or constant", "How the learning rate falls",
        decoder_default="cosine", same_code=True,
    )] = "linear"
    warmup: Annotated[_Share, About(
        "training", "a share of the updates, from 0 to below 1", "How long the learning rate rises",
        decoder_default=0.03, same_code=True,
    )] = 0.0
    weight_decay: Annotated[float, Field(ge=0), About(
        "training", "a number from 0 up", "AdamW's weight decay", same_code=True,
    )] = 0.0
    clip: Annotated[float, Field(ge=0), About(
        "training", "a gradient norm, or 0 for no clipping", "Larger gradients are scaled down to it", same_code=True,
    )] = 1.0
    dropout: Annotated[_Share | None, About(
        "training", "a share from 0 to below 1, or null for the backbone's", "The backbone's dropout",
        default="Its own", same_code=True,
    )] = None
    beams: Annotated[int, Field(ge=1, le=64), About(
        "evaluation", "a whole number from 1 to 64", "The width of the search; 1 is greedy",
    )] = 1
    constrained: Annotated[bool, About(
        "evaluation", _BOOLEAN,
        "[Decode within the grammar](methods.md#decoding), so that every output is known labels and spans",
    )] = False
    votes: Annotated[bool, About(
        "evaluation", _BOOLEAN, "Decode in each trained order, and keep what most have. It implies `constrained`.",
        applies=lambda s: s.views > 1,
    )] = False
    vote_share: Annotated[_Share, About(
        "evaluation", "a share of the orders, from 0 to below 1", "A quad is kept if more than so many have it",
        applies=lambda s: s.voters, same_code=True,
    )] = 0.5
    ensemble_share: Annotated[_Share, About(
        "evaluation", "a share of the models, from 0 to below 1", "A quad is kept if more than so many have it",
        applies=lambda s: s.ensemble > 1, every_method=True, same_code=True,
    )] = 0.5
    attack: Annotated[_Name, _among(TEACHERS, "none"), About(
        "evaluation", "one of {}", "Who writes the adversarial test set",
        offers=lambda: (*TEACHERS.spellings(), "none"), default="`rules`; `bundled` on `sample`", names="teacher",
        every_method=True, searchable=False,
    )] = "rules"
    eval_limit: Annotated[_Count | None, About(
        "evaluation", f"{_COUNT}, or null for all sentences",
        "Score a fixed random sample of so many dev and test sentences. The tables say so.",
        default="All", every_method=True, searchable=False,
    )] = None
    # fmt: on

    @model_validator(mode="before")
    @classmethod
    def _with_implied(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        if unknown := [name for name in values if name not in cls.model_fields and not is_option(name)]:
            raise ValueError(f"there is no setting {unknown[0]}")
        frozen = {"freeze_embeddings": True} if values.get("recipe") == "fast" else {}
        return frozen | values | ({"constrained": True} if values.get("votes") is True else {})

    @classmethod
    def unchecked(cls, values: Mapping[str, Any]) -> "Settings":
        """For stored settings, whose plugins need not be loaded."""
        return cls.model_construct(**values)

    @property
    def views(self) -> int:
        """How many targets each training sentence has."""
        return self.top_k if is_strategy(self.order) else 1

    @property
    def voters(self) -> int:
        """How many orders vote on a sentence's quads."""
        return self.views if self.votes and self.views > 1 else 0

    @property
    def scores_orders(self) -> bool:
        """Whether the order strategy needs a model's entropies."""
        return is_strategy(self.order) and ORDER_STRATEGIES[self.order].scores is not None

    @property
    def teachers(self) -> list[str]:
        """Those who write this cell's rewrites and its attack."""
        return [self.teacher] * (self.augment != "none") + [self.attack] * (self.attack != "none")

    @property
    def self_trains(self) -> bool:
        """Whether the cell's runs also train on model-labelled sentences."""
        has_pool = self.unlabelled is not None and (self.unlabelled != REST or self.fraction < 1)
        return has_pool and self.method not in UNTRAINED

    @property
    def api_labeller(self) -> str | None:
        """The model behind an endpoint that labels the cell's unlabelled sentences, or that is its method."""
        if self.method == PROMPT:
            return api_model((self.model_extra or {}).get(f"{PROMPT}.model"))
        return api_model(self.labeller) if self.self_trains else None

    @property
    def teaches_itself(self) -> bool:
        """Whether its `ensemble` labels the unlabelled sentences, for one new model to train on."""
        return self.self_trains and self.labeller == SELF

    @property
    def is_vote(self) -> bool:
        """Whether a run's model is its ensemble."""
        return self.ensemble > 1 and not self.teaches_itself

    @property
    def decoding(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in DECODING_SETTINGS}

    def of_member(self) -> "Settings":
        """Those of each model that votes or labels for this cell."""
        changes = {"ensemble": 1} | ({"unlabelled": None} if self.teaches_itself else {})
        return Settings(**self.model_copy(update=changes).effective())

    def effective(self) -> dict[str, Any]:
        """The settings that have an effect on this cell. Two cells are equal when these are."""
        if (found := getattr(self, "_effective", None)) is None:
            object.__setattr__(self, "_effective", found := self._with_effect())
        return dict(found)

    def _with_effect(self) -> dict[str, Any]:
        unused = _unused_by(METHODS[self.method])
        untrained = {"augment": "none", "ensemble": 1} if self.method in UNTRAINED else {}
        own = self.model_copy(update=unused | untrained) if unused else self
        found = {name: value for name, value in vars(own).items() if name not in unused and ABOUT[name].applies(own)}
        for setting in [setting for setting in REGISTRY_OF if setting in found]:
            for name, field in _option_fields(found[setting], REGISTRY_OF[setting].get(found[setting])):
                found[name] = (self.model_extra or {}).get(name, _default(field))
        # An option may be set to null against another default, so its `None` is a value.
        return {name: value for name, value in found.items() if value is not None or is_option(name)}

    def classes(self) -> dict[str, Any]:
        """The registered classes that the cell uses, by the setting that names each."""
        effective = self.effective()
        named = {name: registry.get(effective.get(name, "")) for name, registry in REGISTRY_OF.items()}
        return {name: component for name, component in named.items() if component}

    def options(self, setting: str) -> Any:
        """The `Options` of the class that a setting names. Raises `InputError` if their values cannot go together."""
        owner, given = getattr(self, setting), self.model_extra or {}
        component = REGISTRY_OF[setting][owner]
        values = {name.partition(".")[2]: given[name] for name, _ in _option_fields(owner, component) if name in given}
        try:
            return component.Options and component.Options(**values)
        except ValidationError as error:
            first = error.errors()[0]
            name = ".".join((owner, *map(str, first["loc"][:1])))
            cause = "it has no default" if first["type"] == "missing" else first["msg"].removeprefix("Value error, ")
            raise InputError(f"{name}: {cause.rstrip('.')}. Give it a value under base or axes that fits.") from None

    def models(self) -> dict[str, str]:
        """The pretrained models that the cell's runs load, by the setting that names each."""
        named = {name: str(value) for name, value in self.effective().items() if name in _MODELS or names_model(name)}
        return {} if self.method == PROMPT and self.api_labeller else named

    def conflict(self) -> str | None:
        """Why the settings cannot work together, with the remedy."""
        several = is_strategy(self.order) and (self.top_k > 1 or ORDER_STRATEGIES[self.order].per_sentence)
        if several and {"order", "template"} <= self.effective().keys() and not TEMPLATES[self.template].any_order:
            return (
                f"the {self.template} template has no markers, so several orders cannot be told apart when parsing. "
                "Use one order, or dlo with top_k 1, or another template, or exclude the cell."
            )
        return None


_FIELDS = Settings.model_fields
ABOUT: dict[str, About] = {name: field.metadata[-1] for name, field in _FIELDS.items()}
DEFAULTS = {name: field.default for name, field in _FIELDS.items()}
#: What a cell with a decoder-only backbone has where the sweep is silent.
DECODER_DEFAULTS = {name: about.decoder_default for name, about in ABOUT.items() if about.decoder_default is not None}
EVALUATION_SETTINGS = tuple(name for name, about in ABOUT.items() if about.stage == "evaluation")
#: Those of them that decide what one model answers for a sentence.
DECODING_SETTINGS = tuple(name for name in EVALUATION_SETTINGS if not ABOUT[name].every_method)
#: Those that a method reads itself, if they are in its `uses`.
METHOD_SETTINGS = tuple(name for name, about in ABOUT.items() if about.stage != "data" and not about.every_method)
_MODELS = {name for name in METHOD_SETTINGS if ABOUT[name].names == "model"}


def api_model(value: object) -> str | None:
    """The `MODEL` of `api:MODEL`."""
    return value.removeprefix("api:") if isinstance(value, str) and value.startswith("api:") else None


def is_option(name: str) -> bool:
    """Whether a setting is one of a method, an order strategy or a loss, as `lexicon.min_count` is."""
    return "." in name


def names_model(option: str) -> bool:
    """Whether a setting is an option of the type `ModelName`."""
    return is_option(option) and NAMES_MODEL in getattr(setting_fields().get(option), "metadata", ())


def used_by(method: Any) -> list[str]:
    """The settings, other than options, that can have an effect on a method's cells."""
    return [name for name in DEFAULTS if name not in _unused_by(method)]


@cache
def _unused_by(method: Any) -> dict[str, Any]:
    used = {*method.uses, *(name for name, about in ABOUT.items() if about.with_order and "order" in method.uses)}
    used |= {"select"} if used & {"epochs", "steps"} else set()
    return {name: DEFAULTS[name] for name in METHOD_SETTINGS if name not in used}


def _option_fields(owner: str, component: Any) -> Iterator[tuple[str, FieldInfo]]:
    for name, field in component.Options.model_fields.items() if component and component.Options else ():
        yield f"{owner}.{name}", field


def _default(field: FieldInfo) -> Any:
    return None if field.is_required() else field.get_default(call_default_factory=True)


def setting_fields() -> dict[str, FieldInfo]:
    """Every setting that a sweep can have now, with the options of the registered classes."""
    classes = (pair for registry in (METHODS, ORDER_STRATEGIES, LOSSES) for pair in registry.items())
    return _FIELDS | {name: field for pair in classes for name, field in _option_fields(*pair)}


def default_of(name: str) -> Any:
    return DEFAULTS[name] if name in DEFAULTS else _default(setting_fields()[name])
