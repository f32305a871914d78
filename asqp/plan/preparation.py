"""Storing each run's sentences and rewrites, and making the tasks that train and score on them."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from asqp.config.plugins import plugins_of
from asqp.config.settings import EVALUATION_SETTINGS, OUTSIDE, Settings, is_option
from asqp.data.datasets import SPLITS
from asqp.data.quads import Example, wording
from asqp.data.statistics import statistics
from asqp.data.subsets import evaluation_subset, training_subset
from asqp.digests import digest
from asqp.errors import NoRewrites
from asqp.plan.keys import scorer_key
from asqp.plan.plan import Plan, Run, Segment
from asqp.plan.rewrites import Request, Rewrites, attack_request, training_request
from asqp.registry import ORDER_STRATEGIES
from asqp.rewrite.augment import Rewrite
from asqp.store.store import Store, example_key
from asqp.targets.orders import mean_entropies
from asqp.tasks.evaluation import EvaluationTask, ScoredRun, transfer_split
from asqp.tasks.scoring import ScoringTask

_SENTENCES_PER_SCORING = 48


@dataclass(frozen=True)
class Stored:
    """Sentences in the store."""

    key: str
    sentences: int


class Preparation:
    """Made for all of a plan's runs at once, so that a bad teacher shows before anything trains."""

    def __init__(self, plan: Plan, store: Store, progress: Callable[[int, int], None] = lambda _, __: None) -> None:
        """`progress` follows the sentences that `api:` teachers have yet to rewrite."""
        self._plan, self._store, self._inputs = plan, store, plan.inputs
        self.rewrites = Rewrites(plan, store.workdir)
        self.rewrites.fetch(progress)
        self.rewrite_statistics = self.rewrites.statistics
        self._sentences: dict[str, Sequence[Example | Rewrite]] = {}
        #: The needs for which scoring tasks have been made.
        self._asked: set[object] = set()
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

    def task(self, segment: Segment, slots: int = 1) -> EvaluationTask:
        """What it needs comes in even pieces for `slots` workers."""
        first, spec = segment.runs[0], self._plan.spec
        settings, given = first.cell.settings, self._given(first)
        rungs = spec.prune.rungs if segment.rungs is None else segment.rungs
        scorer_key, scorer = self._scorer(settings) if settings.scores_orders else (None, None)
        return EvaluationTask(
            key=first.training_key,
            needs=tuple(self._needs(first, slots)),
            engine=spec.engine,
            plugins=tuple(dict.fromkeys(p for run in segment.runs for p in plugins_of(run.cell.settings).values())),
            settings=settings,
            seed=first.seed,
            categories=self._inputs.dataset(settings.dataset, first.fold).categories,
            train=self.training(first).key,
            stop=segment.stop,
            backbone=self._inputs.model(settings.backbone).source if "backbone" in settings.models() else None,
            models={
                name: self._inputs.model(value, name).source
                for name, value in settings.models().items()
                if is_option(name)
            },
            scorer=scorer,
            scorer_key=scorer_key,
            checkpoint_minutes=spec.checkpoint_minutes,
            evaluations={run.key: self._scored_run(run) for run in segment.runs},
            given=given,
            rungs=[] if given else list(rungs),
            ranked=segment.ranked,
            repeat=segment.repeat,
        )

    def store_again(self, segment: Segment) -> None:
        """Mends the segment's stored sentences, in case they were damaged since the launch began."""
        for stored in {each for run in segment.runs for each in (self.training(run), *self.evaluation(run).values())}:
            self._stored(self._sentences[stored.key])

    def scorings(self, runs: Iterable[Run], slots: int = 1) -> list[ScoringTask]:
        """The order scores that these runs need and the store lacks, in even pieces for `slots` workers."""
        tasks = []
        for (key, source), examples in self._to_score(runs, rewrites=True).items():
            known = self._store.order_scores(key)
            rows = [example.to_json() for example in examples if example_key(example) not in known]
            count = min(len(rows), slots * math.ceil(len(rows) / (slots * _SENTENCES_PER_SCORING)))
            own: dict[str, Any] = {"scorer_key": key, "scorer": source, "engine": self._plan.spec.engine}
            pieces = (rows[first::count] for first in range(count))
            tasks += [ScoringTask(key=digest([key, piece]), rows=piece, **own) for piece in pieces]
        return tasks

    def entropies(self) -> list[dict[str, Any]]:
        """For each dataset and scorer, each order's mean entropy over the sweep's scored training sentences."""
        groups: dict[tuple[str, str], list[Run]] = {}
        for run in self._runs:
            settings = run.cell.settings
            groups.setdefault((settings.dataset, settings.scorer or settings.backbone), []).append(run)
        rows = []
        for (dataset, scorer), runs in groups.items():
            for (key, _), examples in self._to_score(runs, rewrites=False).items():
                known = self._store.order_scores(key)
                if found := [known[name].entropies() for name in map(example_key, examples) if name in known]:
                    rows.append(
                        {
                            "dataset": dataset,
                            "scorer": scorer,
                            "sentences": len(found),
                            "mean": mean_entropies(found),
                        }
                    )
        return rows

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

    def _needs(self, run: Run, slots: int) -> list[ScoringTask]:
        """The first run that needs a scorer has all of the sweep's sentences scored, so that it is loaded once."""
        if (need := self._need(run, rewrites=True)) is None or need in self._asked:
            return []
        runs = [other for other in self._runs if (its := self._need(other, rewrites=True)) and its[0] == need[0]]
        self._asked |= {self._need(other, rewrites=True) for other in (run, *runs)}
        return self.scorings([run, *runs], slots)

    def _scored_run(self, run: Run) -> ScoredRun:
        own = {name: getattr(run.cell.settings, name) for name in EVALUATION_SETTINGS}
        splits = {split: stored.key for split, stored in self.evaluation(run).items()}
        return ScoredRun(splits=splits, overlaps=tuple(overlap for _, overlap in self._other_tests(run)), **own)

    def _given(self, run: Run) -> str | None:
        """The key of another system's answers. Test comes first, so that a sentence which dev has too gets its own."""
        if run.cell.settings.method != OUTSIDE:
            return None
        file, splits = self._inputs.predictions(run.cell.settings, run.seed), self.evaluation(run)
        in_order = [splits[split] for split in ("test", "adv", "dev") if split in splits]
        return self._store.add_rows([row for stored in in_order for row in file.rows(self._examples(stored))])

    def _other_tests(self, run: Run) -> list[tuple[Stored, int]]:
        if run.dev_only or run.cell.settings.method == OUTSIDE or not self._plan.spec.test_on:
            return []
        return self._transfer_once(self.training(run), run.cell.settings.eval_limit)

    def _transfer(self, training: Stored, limit: int | None) -> list[tuple[Stored, int]]:
        """For each test set of `test_on`, the sentences that the training lacks, and how many others there are."""
        seen, found = {wording(example.text) for example in self._examples(training)}, []
        for examples, _ in self._inputs.test_sets():
            unseen = [example for example in examples if wording(example.text) not in seen]
            found.append((self._stored(evaluation_subset(unseen, limit)), len(examples) - len(unseen)))
        return found

    def _examples(self, stored: Stored) -> list[Example]:
        return [each if isinstance(each, Example) else each.example for each in self._sentences[stored.key]]

    def _scorer(self, settings: Settings) -> tuple[str, str]:
        model = self._inputs.model(settings.scorer or settings.backbone, "scorer" if settings.scorer else "backbone")
        return scorer_key(model), model.source

    def _need(self, run: Run, rewrites: bool) -> tuple[tuple[str, str], str, bool] | None:
        """Its scorer, its sentences, and whether their rewrites are scored too, as they are for ILO."""
        if not ((settings := run.cell.settings).scores_orders and self._has_sentences(run)):
            return None
        with_rewrites = rewrites and ORDER_STRATEGIES[settings.order].scores == "all"
        return self._scorer(settings), self.training(run).key, with_rewrites

    def _to_score(self, runs: Iterable[Run], rewrites: bool) -> dict[tuple[str, str], dict[Example, None]]:
        """By scorer."""
        needs = dict.fromkeys(filter(None, (self._need(run, rewrites) for run in runs)))
        examples: dict[tuple[str, str], dict[Example, None]] = {}
        for scorer, key, all_rows in needs:
            rows = [each.to_json() for each in self._sentences[key] if all_rows or isinstance(each, Example)]
            examples.setdefault(scorer, {}).update(dict.fromkeys(map(Example.from_json, rows)))
        return examples

    def _has_sentences(self, run: Run) -> bool:
        """A search's trial may turn out to have no rewrites. It fails when its turn comes."""
        with suppress(NoRewrites):
            return bool(self.training(run))
        return False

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
