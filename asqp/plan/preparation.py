"""What is made once, before any run: subsets and rewrites, and the list of sentences whose orders need scores."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from asqp.config.settings import Settings
from asqp.data.datasets import SPLITS
from asqp.data.quads import Example
from asqp.data.statistics import statistics
from asqp.data.subsets import evaluation_subset, training_subset
from asqp.plan.keys import scorer_key
from asqp.plan.plan import Plan, Run
from asqp.plan.rewrites import NoRewrites, Request, Rewrites, attack_request, training_request
from asqp.rewrite.augment import Rewrite
from asqp.scheduling.schedule import Segment
from asqp.store.store import Store, example_key
from asqp.targets.orders import SCORED_STRATEGIES, mean_entropies
from asqp.tasks.task import Evaluation, Job, Scoring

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
        self._training_once = cache(self._training)
        self._evaluation_once = cache(self._evaluation)
        for run in plan.runs:
            self.training(run)
            self.evaluation(run)

    def training(self, run: Run) -> Stored:
        s = run.cell.settings
        return self._training_once(s.dataset, s.fraction, s.subset, run.seed, training_request(s, run.seed))

    def evaluation(self, run: Run) -> dict[str, Stored]:
        """`dev`, `test`, and `adv` if there is an attack. A search's trial gets `dev` alone."""
        settings = run.cell.settings
        splits = self._evaluation_once(settings.dataset, settings.eval_limit, attack_request(settings))
        return {"dev": splits["dev"]} if run.dev_only else splits

    def job(self, segment: Segment) -> Job:
        first = segment.runs[0]
        settings = first.cell.settings
        return Job(
            training_key=first.training_key,
            settings=settings,
            seed=first.seed,
            backbone=self._inputs.model(settings.backbone).source,
            scorer_key=self._scorer(settings)[0],
            categories=self._inputs.dataset(settings.dataset).categories,
            train=self.training(first).key,
            evaluations={run.key: self._asked(run) for run in segment.runs},
            rungs=list(self._plan.spec.prune.rungs if segment.rungs is None else segment.rungs),
            ranked=segment.ranked,
            stop=segment.stop,
            scorer=self._scorer(settings)[1],
            checkpoint_minutes=self._plan.spec.checkpoint_minutes,
            engine=self._plan.spec.engine,
            repeat=segment.repeat,
        )

    def store_again(self, job: Job) -> None:
        """Mends the job's stored sentences, in case they were damaged since the launch began."""
        for key in {job.train, *(key for asked in job.evaluations.values() for key in asked.splits.values())}:
            self._stored(self._sentences[key])

    def scorings(self, runs: Iterable[Run], slots: int = 1) -> list[Scoring]:
        """The order scores that these runs need and the store lacks, in even pieces for `slots` workers."""
        scorings = []
        for (key, source), examples in self._to_score(runs, rewrites=True).items():
            known = self._store.order_scores(key)
            rows = [example.to_json() for example in examples if example_key(example) not in known]
            pieces = min(len(rows), slots * math.ceil(len(rows) / (slots * _SENTENCES_PER_SCORING)))
            scorings += [
                Scoring(key=key, scorer=source, rows=rows[first::pieces], engine=self._plan.spec.engine)
                for first in range(pieces)
            ]
        return scorings

    def entropies(self) -> list[dict[str, Any]]:
        """For each dataset and scorer, each order's mean entropy over the sweep's scored training sentences."""
        groups: dict[tuple[str, str], list[Run]] = {}
        for run in self._plan.runs:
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
            {"dataset": name, "split": split, "digest": dataset.digests[split]} | statistics(getattr(dataset, split))
            for name, dataset in zip(names, map(self._inputs.dataset, names), strict=True)
            for split in SPLITS
        ]

    def _asked(self, run: Run) -> Evaluation:
        settings = run.cell.settings
        return Evaluation(
            beams=settings.beams,
            splits={split: stored.key for split, stored in self.evaluation(run).items()},
            constrained=settings.constrained,
            views=settings.voters,
            vote_share=settings.vote_share,
        )

    def _scorer(self, settings: Settings) -> tuple[str, str]:
        model = self._inputs.model(settings.scorer or settings.backbone, "scorer" if settings.scorer else "backbone")
        return scorer_key(model), model.source

    def _to_score(self, runs: Iterable[Run], rewrites: bool) -> dict[tuple[str, str], dict[Example, None]]:
        """By scorer. DLO ranks on the original sentences. ILO also needs each rewrite's own scores."""
        needs = dict.fromkeys(
            (self._scorer(settings), self.training(run).key, rewrites and settings.order.startswith("ilo"))
            for run in runs
            if (settings := run.cell.settings).order in SCORED_STRATEGIES and self._has_sentences(run)
        )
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

    def _training(self, dataset: str, fraction: float, subset: str, seed: int, request: Request | None) -> Stored:
        examples = training_subset(self._inputs.dataset(dataset).train, fraction, seed, subset)
        return self._stored([*examples, *(self.rewrites.accepted(request) if request else ())])

    def _evaluation(self, dataset: str, limit: int | None, request: Request | None) -> dict[str, Stored]:
        data = self._inputs.dataset(dataset)
        splits = {split: self._stored(evaluation_subset(getattr(data, split), limit)) for split in ("dev", "test")}
        return splits | ({"adv": self._stored(self.rewrites.accepted(request))} if request else {})

    def _stored(self, sentences: Sequence[Example | Rewrite]) -> Stored:
        key = self._store.add_rows([sentence.to_json() for sentence in sentences])
        self._sentences[key] = sentences
        return Stored(key, len(sentences))
