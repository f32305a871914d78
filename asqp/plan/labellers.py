"""The labels that a plan needs from a language model or a file, what they cost, and how good any run's labels are."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

from asqp.config.settings import PROMPT, Settings
from asqp.data.quads import Example, likeness
from asqp.data.style import style_of
from asqp.data.subsets import evaluation_subset, training_subset
from asqp.digests import digest
from asqp.errors import InputError
from asqp.labelling.api import ApiLabeller, LabellingCost, cost_of
from asqp.labelling.files import FileLabeller
from asqp.labelling.labels import Labelled, rejections
from asqp.labelling.prompts import few_shot_prompt
from asqp.metrics.f1 import count, total
from asqp.plan.inputs import Inputs
from asqp.plan.keys import labeller_identity
from asqp.plan.plan import Run
from asqp.store.store import Store
from asqp.tasks.model_labels import LABELS, ModelLabels, stored_labels

Progress = Callable[[int, int], None]
#: About how many sentences an attack makes of one.
_REWRITES_PER_SENTENCE = 2


class Labellers:
    """The launcher does this work, since it alone has the files and the key."""

    def __init__(self, inputs: Inputs, store: Store) -> None:
        self._inputs, self._store = inputs, store
        self._api: dict[str, ApiLabeller] = {}
        self._pools: dict[object, list[str]] = {}
        self.key = cache(self._key)

    def pool(self, run: Run) -> list[str]:
        settings, whole = run.cell.settings, self._inputs.pool(run.cell.settings, run.fold)
        if (subset := (whole, settings.fraction, settings.subset, run.seed)) not in self._pools:
            self._pools[subset] = whole.beside(self._labelled(run))
        if not (texts := self._pools[subset]):
            with self._inputs.blaming("unlabelled", settings.unlabelled):
                raise InputError(
                    f"{settings.unlabelled} has no sentence beside those that {settings.dataset} has for training, dev "
                    "and test, and their near-duplicates. Give other text, or leave `unlabelled` out."
                )
        return texts

    def _key(self, run: Run) -> str:
        """Of the run's model labels. Cells that differ only in what they do with them share it."""
        settings, categories = run.cell.settings, self._categories(run)
        if settings.teaches_itself:
            source: object = [run.members, settings.decoding, settings.ensemble_share]
        else:
            shown = self._labeller(run).prompt.opening if settings.api_labeller else None
            source = [labeller_identity(settings, self._inputs), settings.label_samples, shown]
        return digest([self.pool(run), categories, source])

    def store_labels(self, run: Run, progress: Progress = lambda _, __: None) -> None:
        """Those of an `api:` or `file:` labeller. Once stored they stay, since a training may have begun on them."""
        if not self._lacks_labels(run):
            return
        settings, texts = run.cell.settings, self.pool(run)
        if settings.api_labeller:
            sentences = self._labeller(run).label_all(texts, progress)
        else:
            sentences = self._from_file(settings, texts, self._categories(run))
        ModelLabels(sentences).save(self._store, self.key(run))

    def prompted(self, run: Run, texts: Sequence[str], progress: Progress = lambda _, __: None) -> list[Labelled]:
        """What the `api:` model of `method: prompt` predicts."""
        return self._labeller(run).label_all(texts, progress)

    def cost(self, runs: Iterable[Run]) -> LabellingCost:
        """Of what these runs have yet to ask. An attack may not be written yet, so its part is an estimate."""
        requests: dict[str, tuple[int, int]] = {}
        for run in (run for run in runs if run.cell.settings.api_labeller):
            settings, labeller = run.cell.settings, self._labeller(run)
            if settings.method != PROMPT:
                requests |= labeller.open_requests(self.pool(run) if self._lacks_labels(run) else ())
                continue
            data = self._inputs.dataset(settings.dataset, run.fold)
            others = [] if run.dev_only else [data.test, *(each.examples for each in self._inputs.test_sets())]
            splits = [[e.text for e in evaluation_subset(split, settings.eval_limit)] for split in (data.dev, *others)]
            requests |= labeller.open_requests(text for split in splits for text in split)
            if others and settings.attack != "none":
                attacked = labeller.open_requests(splits[1]).items()
                requests |= {
                    f"{key} {settings.attack} {n}": its for key, its in attacked for n in range(_REWRITES_PER_SENTENCE)
                }
        return cost_of(requests.values())

    def figures(self, run: Run) -> dict[str, Any] | None:
        """For the run's log. This is the only place that looks at the true labels of its pool."""
        settings = run.cell.settings
        if not (settings.self_trains and (labels := stored_labels(self._store, self.key(run)))):
            return None
        pool = self._inputs.pool(settings, run.fold)
        kept = [each for each in labels.sentences if each.is_kept(settings.label_confidence)]

        def counts(sentences: Sequence[Labelled]) -> Sequence[int] | None:
            known = [each for each in sentences if likeness(each.text) in pool.truth]
            return total(count(pool.truth[likeness(each.text)], list(each.quads)) for each in known) if known else None

        return {
            "pool": len(labels.sentences),
            "held_out": pool.held_out,
            "kept": len(kept),
            "kept_quads": sum(len(each.quads) for each in kept),
            "rejected": rejections(labels.sentences),
            "all_counts": counts(labels.sentences),
            "kept_counts": counts(kept),
        }

    def _lacks_labels(self, run: Run) -> bool:
        is_launchers = run.cell.settings.self_trains and not run.cell.settings.teaches_itself
        return is_launchers and self._store.document(LABELS, self.key(run)) is None

    def _labeller(self, run: Run) -> ApiLabeller:
        settings, model = run.cell.settings, str(run.cell.settings.api_labeller)
        shots = settings.options("method").shots if settings.method == PROMPT else settings.label_shots
        prompt = few_shot_prompt(self._categories(run), self._labelled(run), shots, run.seed)
        own = settings.tries, settings.label_samples
        labeller = ApiLabeller(model, prompt, self._store.answers("replies", digest(model)), *own)
        return self._api.setdefault(digest([model, prompt.opening, own]), labeller)

    def _from_file(self, settings: Settings, texts: Sequence[str], categories: Sequence[str]) -> list[Labelled]:
        style = style_of(self._inputs.dataset(settings.dataset).texts)
        file = FileLabeller(self._inputs.label_file(settings).records, style, categories)
        if not any(map(file.has, texts)):
            with self._inputs.blaming("labeller", settings.labeller):
                raise InputError(
                    f"the file labels none of the {len(texts):,} sentences of `unlabelled: {settings.unlabelled}`. "
                    "To train on the file's own sentences, give it as `unlabelled` too."
                )
        return list(map(file.label, texts))

    def _labelled(self, run: Run) -> list[Example]:
        s = run.cell.settings
        return training_subset(self._inputs.dataset(s.dataset, run.fold).train, s.fraction, run.seed, s.subset)

    def _categories(self, run: Run) -> list[str]:
        return self._inputs.dataset(run.cell.settings.dataset, run.fold).categories
