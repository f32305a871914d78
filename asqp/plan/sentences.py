"""Storing the sentences and rewrites that each run trains and is scored on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from asqp.config.settings import OUTSIDE
from asqp.data.datasets import SPLITS
from asqp.data.quads import Example, wording
from asqp.data.statistics import statistics
from asqp.data.subsets import evaluation_subset, training_subset
from asqp.plan.labellers import Labellers, Progress
from asqp.plan.plan import Plan, Run, Segment
from asqp.plan.rewrites import Request, Rewrites, attack_request, training_request
from asqp.rewrite.augment import Rewrite
from asqp.store.store import Store
from asqp.tasks.measurements import transfer_split


@dataclass(frozen=True)
class Stored:
    """Sentences in the store."""

    key: str
    sentences: int


class RunSentences:
    """Made for all of a plan's runs at once, so that a bad teacher shows before anything trains."""

    def __init__(self, plan: Plan, store: Store, progress: Progress = lambda _, __: None) -> None:
        """`progress` follows the sentences that `api:` teachers have yet to rewrite."""
        self._plan, self._store, self._inputs = plan, store, plan.inputs
        self.rewrites = Rewrites(plan, store.workdir)
        self.rewrites.fetch(progress)
        self.rewrite_statistics = self.rewrites.statistics
        self.labellers = Labellers(plan.inputs, store)
        self._sentences: dict[str, Sequence[Example | Rewrite]] = {}
        self._training_once = cache(self._training)
        self._evaluation_once = cache(self._evaluation)
        self._transfer_once = cache(self._transfer)
        self._runs = plan.at_hand(store)
        for run in self._runs:
            self.training(run)
            self.evaluation(run)

    def training(self, run: Run) -> Stored:
        s = run.cell.settings
        request = training_request(s, run.seed, run.fold)
        return self._training_once(s.dataset, run.fold, s.fraction, s.subset, run.seed, request)

    def evaluation(self, run: Run) -> dict[str, Stored]:
        """`dev`, `test`, `adv` if there is an attack, and those of `test_on`.

        A search's trial gets `dev` alone, and another system those of the first three that its file has in full.
        """
        s = run.cell.settings
        splits = self._evaluation_once(s.dataset, run.fold, s.eval_limit, attack_request(s, run.fold))
        if s.method == OUTSIDE:
            file = self._inputs.predictions(s, run.seed)
            return {split: stored for split, stored in splits.items() if not file.lacking(self._examples(stored))}
        others = {transfer_split(number): stored for number, (stored, _) in enumerate(self._other_tests(run), 1)}
        return {"dev": splits["dev"]} if run.dev_only else splits | others

    def store_again(self, segment: Segment) -> None:
        """Mends the segment's stored sentences, in case they were damaged since the launch began."""
        for stored in {each for run in segment.runs for each in (self.training(run), *self.evaluation(run).values())}:
            self._stored(self._sentences[stored.key])

    def data_statistics(self) -> list[dict[str, Any]]:
        names = dict.fromkeys(cell.settings.dataset for cell in self._plan.runs_of)
        return [
            {"dataset": name, "split": split, "digest": dataset.digests[split]}
            | ({"fold": fold} if fold else {})
            | statistics(getattr(dataset, split))
            for name in names
            for fold in self._inputs.folds
            for dataset in [self._inputs.dataset(name, fold)]
            for split in SPLITS
        ]

    def _pool(self, run: Run) -> Stored:
        return self._stored(list(map(Example, self.labellers.pool(run))))

    def _scored_texts(self, runs: Sequence[Run]) -> list[str]:
        splits = (stored for run in runs for stored in self.evaluation(run).values())
        return list(dict.fromkeys(example.text for stored in splits for example in self._examples(stored)))

    def _other_tests(self, run: Run) -> list[tuple[Stored, int]]:
        if run.dev_only or run.cell.settings.method == OUTSIDE or not self._plan.spec.test_on:
            return []
        pool = [self._pool(run)] if run.cell.settings.self_trains else []
        return self._transfer_once((self.training(run), *pool), run.cell.settings.eval_limit)

    def _transfer(self, training: tuple[Stored, ...], limit: int | None) -> list[tuple[Stored, int]]:
        """For each test set of `test_on`, the sentences that the training lacks, and how many others there are."""
        seen, found = {wording(example.text) for stored in training for example in self._examples(stored)}, []
        for examples, _ in self._inputs.test_sets():
            unseen = [example for example in examples if wording(example.text) not in seen]
            found.append((self._stored(evaluation_subset(unseen, limit)), len(examples) - len(unseen)))
        return found

    def _examples(self, stored: Stored) -> list[Example]:
        return [each if isinstance(each, Example) else each.example for each in self._sentences[stored.key]]

    def _training(
        self, dataset: str, fold: int | None, fraction: float, subset: str, seed: int, request: Request | None
    ) -> Stored:
        examples = training_subset(self._inputs.dataset(dataset, fold).train, fraction, seed, subset)
        return self._stored([*examples, *(self.rewrites.accepted(request) if request else ())])

    def _evaluation(
        self, dataset: str, fold: int | None, limit: int | None, request: Request | None
    ) -> dict[str, Stored]:
        data = self._inputs.dataset(dataset, fold)
        splits = {split: self._stored(evaluation_subset(getattr(data, split), limit)) for split in ("dev", "test")}
        return splits | ({"adv": self._stored(self.rewrites.accepted(request))} if request else {})

    def _stored(self, sentences: Sequence[Example | Rewrite]) -> Stored:
        key = self._store.add_rows([sentence.to_json() for sentence in sentences])
        self._sentences[key] = sentences
        return Stored(key, len(sentences))
