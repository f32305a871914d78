"""Making the tasks that train and score on the runs' stored sentences."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from asqp.config.plugins import plugins_of
from asqp.config.settings import EVALUATION_SETTINGS, OUTSIDE, PROMPT, UNTRAINED, Settings, is_option
from asqp.data.quads import Example
from asqp.digests import digest
from asqp.errors import NoRewrites
from asqp.plan.keys import member_seed, scorer_key
from asqp.plan.labellers import Progress
from asqp.plan.plan import Plan, Run, Segment
from asqp.plan.questions import AskedQuestions
from asqp.plan.sentences import RunSentences
from asqp.registry import ORDER_STRATEGIES
from asqp.store.checksums import is_whole_checkpoint
from asqp.store.store import END, Store, example_key
from asqp.targets.orders import mean_entropies
from asqp.tasks.evaluation import EvaluationTask
from asqp.tasks.measurements import ScoredRun
from asqp.tasks.model_labels import LABELS, Labelling
from asqp.tasks.questions import Question
from asqp.tasks.scoring import ScoringTask
from asqp.tasks.voting import VotingTask

_SENTENCES_PER_SCORING = 48


class Preparation(RunSentences):
    """This is the dispatcher's `TaskMaker`."""

    def __init__(self, plan: Plan, store: Store, progress: Progress = lambda _, __: None) -> None:
        super().__init__(plan, store, progress)
        self._questions = AskedQuestions()
        self._sharing: dict[str, list[Run]] = {}
        for run in self._runs:
            self._sharing.setdefault(run.training_key, []).append(run)
        #: The needs for which scoring tasks have been made.
        self._asked: set[object] = set()

    def task(self, segment: Segment, slots: int = 1) -> EvaluationTask | VotingTask:
        """What it needs comes in even pieces for `slots` workers."""
        first = segment.runs[0]
        settings = first.cell.settings
        rungs = list(self._plan.rungs_of(first.cell) if segment.rungs is None else segment.rungs)
        rungs *= settings.method not in UNTRAINED
        evaluations = {run.key: self._scored_run(run) for run in segment.runs}
        common: dict[str, Any] = {
            "key": first.training_key,
            "needs": tuple(self._needs(first, slots)),
            "evaluations": evaluations,
            "stop": segment.stop,
            "repeat": segment.repeat,
        }
        if settings.is_vote:
            shares = [*(rung for rung in rungs if rung < segment.stop), segment.stop]
            questions = {run.key: self._questions.for_vote(run, evaluations[run.key], shares) for run in segment.runs}
            asked = [each for run in questions.values() for at in run.values() for its in at.values() for each in its]
            members = self._members(segment, segment.stop, asked, segment.repeat)
            categories = self._inputs.dataset(settings.dataset, first.fold).categories
            return VotingTask(**common, questions=questions, members=members, categories=categories, cpu=1)
        labelling = self._labelling(first)
        is_unlabelled = labelling and self._store.document(LABELS, labelling.key) is None
        return EvaluationTask(
            **common,
            **self._of_training(segment, settings, first.seed, labelling),
            members=self._members(segment, END, labelling.questions) if labelling and is_unlabelled else (),
            questions=self._questions.of(first.training_key),
            given=self._given(segment),
            rungs=rungs,
        )

    def _of_training(
        self, segment: Segment, settings: Settings, seed: int, labelling: Labelling | None
    ) -> dict[str, Any]:
        """The fields of a task that trains on the segment's sentences."""
        first, spec = segment.runs[0], self._plan.spec
        scorer_key, scorer = self._scorer(settings) if settings.scores_orders else (None, None)
        sources = {name: self._inputs.model(value, name).source for name, value in settings.models().items()}
        return {
            "engine": spec.engine,
            "plugins": tuple(dict.fromkeys(p for run in segment.runs for p in plugins_of(run.cell.settings).values())),
            "settings": settings,
            "seed": seed,
            "categories": self._inputs.dataset(settings.dataset, first.fold).categories,
            "train": self.training(first).key,
            "labelling": labelling,
            "backbone": sources.get("backbone"),
            "models": {name: source for name, source in sources.items() if is_option(name)},
            "scorer": scorer,
            "scorer_key": scorer_key,
            "checkpoint_minutes": spec.checkpoint_minutes,
            "ranked": segment.ranked,
            "dev_every": None if settings.method in UNTRAINED else spec.dev_every,
        }

    def _members(
        self, segment: Segment, stop: float, asked: Sequence[Question], repeat: bool = False
    ) -> tuple[EvaluationTask, ...]:
        """Those that have yet to answer, and on a `repeat` those whose weights are gone."""
        first, store = segment.runs[0], self._store
        settings = first.cell.settings.of_member()
        due = {each.training for each in asked if not each.is_answered(store)}
        due |= {key for key in first.members if repeat and not is_whole_checkpoint(store.checkpoint(key, END))}
        labelling = self._labelling(first) if settings.self_trains else None
        selection = ScoredRun(splits={"dev": self.evaluation(first)["dev"].key}, **settings.decoding)
        return tuple(
            EvaluationTask(
                **self._of_training(segment, settings, member_seed(first.seed, number), labelling),
                key=key,
                evaluations={},
                questions=self._questions.of(key),
                selection=selection,
                stop=stop,
                bystanders=self._bystanders(key),
                rungs=list(self._plan.rungs_of(first.cell)),
                repeat=repeat,
            )
            for number, key in enumerate(first.members)
            if key in due
        )

    def _bystanders(self, training: str) -> dict[str, ScoredRun]:
        runs = self._sharing.get(training, ()) if self._plan.spec.prune.rungs else ()
        return {run.key: self._scored_run(run) for run in runs if not self._is_finished(run)}

    def _labelling(self, run: Run, progress: Progress = lambda _, __: None) -> Labelling | None:
        if not (settings := run.cell.settings).self_trains:
            return None
        if not settings.teaches_itself:
            self.labellers.store_labels(run, progress)
            return Labelling(key=self.labellers.key(run))
        questions = self._questions.for_labels(run, self._pool(run).key)
        return Labelling(key=self.labellers.key(run), questions=questions, above=settings.ensemble_share)

    def ask_labellers(self, progress: Progress = lambda _, __: None) -> None:
        """Before anything trains, so that a bad labeller shows at once and each member knows all that it is asked."""
        for run in self._runs:
            settings = run.cell.settings
            if (settings.is_vote or settings.self_trains or settings.api_labeller) and not self._is_finished(run):
                self._labelling(run, progress)
                if settings.is_vote:
                    self._questions.for_vote(run, self._scored_run(run), [*self._plan.rungs_of(run.cell), END])
                elif settings.method == PROMPT:
                    self.labellers.prompted(run, self._scored_texts([run]), progress)

    def _is_finished(self, run: Run) -> bool:
        return self._store.record(run.key).final is not None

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

    def _given(self, segment: Segment) -> str | None:
        """The key of an `api:` model's answers, or of another system's."""
        run = segment.runs[0]
        if run.cell.settings.method == PROMPT and run.cell.settings.api_labeller:
            answers = self.labellers.prompted(run, self._scored_texts(segment.runs))
            return self._store.add_rows([each.to_json() for each in answers])
        if run.cell.settings.method != OUTSIDE:
            return None
        # Test comes first, so that a sentence which dev has too gets its own answer.
        file, splits = self._inputs.predictions(run.cell.settings, run.seed), self.evaluation(run)
        in_order = [splits[split] for split in ("test", "adv", "dev") if split in splits]
        return self._store.add_rows([row for stored in in_order for row in file.rows(self._examples(stored))])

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
