"""The rewrites that a plan needs: who writes them, what they cost, and what came of them."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from asqp.addresses import Workdir
from asqp.config.plugins import plugin_of
from asqp.config.settings import Settings
from asqp.data.quads import Example
from asqp.data.statistics import statistics
from asqp.data.subsets import evaluation_subset, training_subset
from asqp.digests import digest
from asqp.errors import NoRewrites
from asqp.files import publish
from asqp.plan.inputs import Inputs
from asqp.plan.languages import check_languages
from asqp.plan.plan import Plan, Run
from asqp.plugin_errors import blamed
from asqp.registry import TEACHERS
from asqp.rewrite.api.fetch import Cost, Want, cost, fetch
from asqp.rewrite.api.teacher import ApiTeacher
from asqp.rewrite.augment import Rewrite, rewrite_all
from asqp.rewrite.gate import VERSIONS, Gate
from asqp.rewrite.language import language_of
from asqp.rewrite.perplexity import Perplexity
from asqp.rewrite.teachers import Teacher
from asqp.store import open_store
from asqp.store.checksums import StoredFile
from asqp.tasks.rewriting import REWRITES, RewritingTask


@dataclass(frozen=True)
class Request:
    """The rewrites of one training subset or test sample. Runs that need the same ones have equal requests."""

    #: What chooses the sentences: the dataset, any fold, and either its fraction, subset and seed, or `eval_limit`.
    about: tuple[tuple[str, Any], ...]
    mode: str
    name: str
    tau: int | None
    tries: int
    gate: str
    fluency: str | None
    settings: Settings = field(compare=False)

    @property
    def setting(self) -> str:
        return "attack" if self.mode == "attack" else "teacher"


def training_request(s: Settings, seed: int, fold: int | None = None) -> Request | None:
    about = (("dataset", s.dataset), ("fraction", s.fraction), ("subset", s.subset), ("seed", seed), *_fold(fold))
    return None if s.augment == "none" else Request(about, s.augment, s.teacher, s.tau, s.tries, s.gate, s.fluency, s)


def attack_request(s: Settings, fold: int | None = None) -> Request | None:
    about = (("dataset", s.dataset), ("eval_limit", s.eval_limit), *_fold(fold))
    return None if s.attack == "none" else Request(about, "attack", s.attack, None, s.tries, s.gate, s.fluency, s)


def _fold(fold: int | None) -> list[tuple[str, int]]:
    return [("fold", fold)] if fold else []


def _requests(runs: list[Run]) -> dict[Request, list[Run]]:
    """Each request, with the runs that need it."""
    needs = [(training_request(run.cell.settings, run.seed, run.fold), run) for run in runs]
    needs += [(attack_request(run.cell.settings, run.fold), run) for run in runs]
    requests: dict[Request, list[Run]] = {}
    for request, run in needs:
        if request:
            requests.setdefault(request, []).append(run)
    return requests


#: The requests that have been fetched, with their work directory. The stages of one launch share their `Inputs`.
_FETCHED: WeakKeyDictionary[Inputs, set[tuple[Workdir, Request]]] = WeakKeyDictionary()


class Rewrites:
    def __init__(self, plan: Plan, workdir: Workdir) -> None:
        """Raises `InputError` if `rules` are to rewrite another language than English."""
        self._plan, self._inputs, self._workdir = plan, plan.inputs, workdir
        #: How many rewrites were accepted, rejected and missing, for each request.
        self.statistics: list[dict[str, Any]] = []
        self._rejections: dict[str, None] = {}
        self._store = open_store(workdir)
        self._teachers: dict[object, Teacher] = {}
        self._perplexity = cache(lambda name: Perplexity(self._inputs.model(name, "fluency"), workdir))
        self._fetched = _FETCHED.setdefault(plan.inputs, set())
        self._requests = _requests(plan.at_hand(self._store))
        uses = [(request.settings.dataset, request.setting) for request in self._requests if request.name == "rules"]
        check_languages(plan, dict.fromkeys(uses), self._has_rule_results)

    @property
    def damaged(self) -> set[StoredFile]:
        """The stored rewrites that were found damaged, and written again."""
        return self._store.damaged

    def cost(self) -> Cost:
        return cost(self._wants(perplexity=False))

    def fetch(self, progress: Callable[[int, int], None]) -> None:
        fetch(self._wants(perplexity=True), progress)
        self._fetched |= {(self._store.workdir, request) for request in self._requests}

    def unwritten(self) -> list[RewritingTask]:
        """What any node could write and the store lacks. A `file:` or a key for `api:` is the launcher's alone."""
        tasks = {task.key: task for task in map(self._task, self._requests) if task}
        return [task for task in tasks.values() if self._store.document(REWRITES, task.key) is None]

    def accepted(self, request: Request) -> list[Rewrite]:
        examples, about = self._examples(request), dict(request.about)
        if task := self._task(request):
            with blamed(request.name) if task.plugins else nullcontext():
                outcome = task.rewriting(self._store, self._gate(request))
        else:
            teacher = self._teacher(request, asks_again=not self._is_fetched(request))
            outcome = rewrite_all(examples, request.mode, teacher, request.tau or 0, self._gate(request))
        for rejection in outcome.rejections:
            row = {"dataset": about["dataset"], "teacher": request.name, **asdict(rejection)}
            self._rejections[json.dumps(row) + "\n"] = None
        if not outcome.accepted:
            split, off = ("test", "attack: none") if request.mode == "attack" else ("training", "augment: none")
            seed = f" with seed {about['seed']}" if "seed" in about else ""
            reasons = ", ".join(f"{reason}: {times}" for reason, times in outcome.rejected.most_common(3))
            with self._inputs.blaming(request.setting, request.name):
                raise NoRewrites(
                    f"{request.name} has no usable {request.mode} rewrite for any of the {len(examples)} {split} "
                    f"sentences taken from {about['dataset']}{seed}{reasons and f' (rejected, {reasons})'}. "
                    f"Use rewrites of those sentences, more sentences, or `{off}`."
                )
        after = examples * (request.mode != "attack") + [rewrite.example for rewrite in outcome.accepted]
        foreign = language_of(examples).foreign if request.name == "rules" else []
        self.statistics.append(
            about
            | {"mode": request.mode, "teacher": request.name, "tau": request.tau, "gate": request.gate}
            | {"sentences": len(examples), "covered": outcome.covered}
            | {"accepted": dict(Counter(rewrite.kind for rewrite in outcome.accepted))}
            | {"rejected": dict(outcome.rejected), "missing": dict(outcome.missing)}
            | {"before": statistics(examples), "after": statistics(after)}
            | ({"not_english": len(foreign)} if foreign else {})
        )
        return outcome.accepted

    def write_rejections(self, path: Path) -> int:
        """Each rejected rewrite once, with its reason. Returns their number."""
        if self._rejections:
            publish(path, "".join(self._rejections))
        else:
            path.unlink(missing_ok=True)
        return len(self._rejections)

    def _has_rule_results(self, dataset: str, setting: str) -> bool:
        for request, runs in self._requests.items():
            if (request.name, request.settings.dataset, request.setting) == ("rules", dataset, setting):
                # A pruned run is never scored on its attack, but the attack was written for it.
                is_written = (task := self._task(request)) and self._store.document(REWRITES, task.key)
                if self._is_used(request, runs) or (is_written and any(self._store.entries(run.key) for run in runs)):
                    return True
        return False

    def _is_fetched(self, request: Request) -> bool:
        return (self._store.workdir, request) in self._fetched

    def _is_used(self, request: Request, runs: list[Run]) -> bool:
        """Whether a run has trained, or was scored, on these rewrites. They must then stay the same for the others."""
        if request.mode == "attack":
            return any(self._store.record(run.key).final is not None for run in runs)
        return any(
            self._store.entries(run.key)
            or any(self._store.checkpoints(key) or self._store.step_checkpoints(key) for key in run.trainings)
            for run in runs
        )

    def _task(self, request: Request) -> RewritingTask | None:
        if ":" in request.name:
            return None
        rows, tau = [example.to_json() for example in self._examples(request)], request.tau or 0
        judge = self._inputs.model(request.fluency, "fluency") if request.fluency else None
        identity = [self._teacher(request).identity, VERSIONS[request.gate], judge and judge.identity]
        return RewritingTask(
            key=digest([rows, request.mode, tau, identity]),
            rows=rows,
            mode=request.mode,
            teacher=request.name,
            tau=tau,
            gate=request.gate,
            plugins=tuple(filter(None, [plugin_of(TEACHERS, request.name)])),
            fluency=(judge.source, judge.identity) if judge else None,
        )

    def _wants(self, perplexity: bool) -> Iterator[Want]:
        for request, runs in self._requests.items():
            stands = not request.name.startswith("api:") or self._is_fetched(request) or self._is_used(request, runs)
            if isinstance(teacher := self._teacher(request, asks_again=not stands), ApiTeacher):
                gate = self._gate(request) if perplexity else Gate(request.gate)
                yield from (Want(e, request.mode, teacher, request.tau or 0, gate) for e in self._examples(request))

    def _examples(self, request: Request) -> list[Example]:
        about = dict(request.about)
        data = self._inputs.dataset(about["dataset"], about.get("fold"))
        if request.mode == "attack":
            return evaluation_subset(data.test, about["eval_limit"])
        return training_subset(data.train, about["fraction"], about["seed"], about["subset"])

    def _teacher(self, request: Request, asks_again: bool = False) -> Teacher:
        teacher = self._inputs.writer(request.settings, request.setting, self._workdir)
        teacher = self._teachers.setdefault(teacher.identity, teacher)
        return teacher.settled if isinstance(teacher, ApiTeacher) and not asks_again else teacher

    def _gate(self, request: Request) -> Gate:
        return Gate(request.gate, self._perplexity(request.fluency) if request.fluency else None)
