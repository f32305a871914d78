"""The rewrites that a plan needs: who writes them, what they cost, and what came of them."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from asqp.data.quads import Example
from asqp.data.statistics import statistics
from asqp.data.subsets import evaluation_subset, training_subset
from asqp.digests import digest
from asqp.errors import InputError
from asqp.files import publish
from asqp.rewrite.api.fetch import Cost, Want, cost, fetch
from asqp.rewrite.api.teacher import ApiTeacher
from asqp.rewrite.augment import Rewrite, rewrite_all
from asqp.rewrite.gate import VERSIONS, Gate
from asqp.rewrite.perplexity import Perplexity
from asqp.rewrite.teachers import Teacher
from asqp.settings import Settings
from asqp.sweep.job import Writing
from asqp.sweep.plan import Plan
from asqp.sweep.store import Store
from asqp.sweep.writing import REWRITES, rewriting_for


class NoRewrites(InputError):
    """A teacher has nothing usable for a run's sentences."""


@dataclass(frozen=True)
class Request:
    """The rewrites of one training subset or test sample. Runs that need the same ones have equal requests."""

    #: What chooses the sentences: the dataset, and either its fraction, subset and seed, or `eval_limit`.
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


def training_request(s: Settings, seed: int) -> Request | None:
    about = (("dataset", s.dataset), ("fraction", s.fraction), ("subset", s.subset), ("seed", seed))
    return None if s.augment == "none" else Request(about, s.augment, s.teacher, s.tau, s.tries, s.gate, s.fluency, s)


def attack_request(s: Settings) -> Request | None:
    about = (("dataset", s.dataset), ("eval_limit", s.eval_limit))
    return None if s.attack == "none" else Request(about, "attack", s.attack, None, s.tries, s.gate, s.fluency, s)


class Rewrites:
    def __init__(self, plan: Plan, workdir: Path) -> None:
        self._plan, self._inputs, self._workdir = plan, plan.inputs, workdir
        #: How many rewrites were accepted, rejected and missing, for each request.
        self.statistics: list[dict[str, Any]] = []
        self._rejections: dict[str, None] = {}
        self._store = Store(workdir)
        self._teachers: dict[object, Teacher] = {}
        self._perplexity = cache(lambda name: Perplexity(self._inputs.model(name, "fluency"), workdir))

    def cost(self) -> Cost:
        return cost(self._wants(perplexity=False))

    def fetch(self, progress: Callable[[int, int], None]) -> None:
        fetch(self._wants(perplexity=True), progress)

    def unwritten(self) -> list[Writing]:
        """What any node could write and the store lacks. A `file:` or a key for `api:` is the launcher's alone."""
        writings = {writing.key: writing for writing in map(self._writing, self._requests()) if writing}
        return [writing for writing in writings.values() if self._store.document(REWRITES, writing.key) is None]

    def accepted(self, request: Request) -> list[Rewrite]:
        examples, about = self._examples(request), dict(request.about)
        if writing := self._writing(request):
            outcome = rewriting_for(writing, self._store, self._gate(request))
        else:
            outcome = rewrite_all(examples, request.mode, self._teacher(request), request.tau or 0, self._gate(request))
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
        self.statistics.append(
            about
            | {"mode": request.mode, "teacher": request.name, "tau": request.tau, "gate": request.gate}
            | {"sentences": len(examples), "covered": outcome.covered}
            | {"accepted": dict(Counter(rewrite.kind for rewrite in outcome.accepted))}
            | {"rejected": dict(outcome.rejected), "missing": dict(outcome.missing)}
            | {"before": statistics(examples), "after": statistics(after)}
        )
        return outcome.accepted

    def write_rejections(self, path: Path) -> int:
        """Each rejected rewrite once, with its reason. Returns their number."""
        if self._rejections:
            publish(path, "".join(self._rejections))
        else:
            path.unlink(missing_ok=True)
        return len(self._rejections)

    def _requests(self) -> list[Request]:
        requests = [training_request(run.cell.settings, run.seed) for run in self._plan.runs]
        requests += [attack_request(cell.settings) for cell in self._plan.runs_of]
        return list(filter(None, dict.fromkeys(requests)))

    def _writing(self, request: Request) -> Writing | None:
        if request.name not in ("rules", "bundled"):
            return None
        rows, tau = [example.to_json() for example in self._examples(request)], request.tau or 0
        judge = self._inputs.model(request.fluency, "fluency") if request.fluency else None
        identity = [self._teacher(request).identity, VERSIONS[request.gate], judge and judge.identity]
        return Writing(
            key=digest([rows, request.mode, tau, identity]),
            rows=rows,
            mode=request.mode,
            teacher=request.name,
            tau=tau,
            gate=request.gate,
            fluency=(judge.source, judge.identity) if judge else None,
        )

    def _wants(self, perplexity: bool) -> Iterator[Want]:
        for request in self._requests():
            if isinstance(teacher := self._teacher(request), ApiTeacher):
                gate = self._gate(request) if perplexity else Gate(request.gate)
                yield from (Want(e, request.mode, teacher, request.tau or 0, gate) for e in self._examples(request))

    def _examples(self, request: Request) -> list[Example]:
        about = dict(request.about)
        data = self._inputs.dataset(about["dataset"])
        if request.mode == "attack":
            return evaluation_subset(data.test, about["eval_limit"])
        return training_subset(data.train, about["fraction"], about["seed"], about["subset"])

    def _teacher(self, request: Request) -> Teacher:
        teacher = self._inputs.writer(request.settings, request.setting, self._workdir)
        return self._teachers.setdefault(teacher.identity, teacher)

    def _gate(self, request: Request) -> Gate:
        return Gate(request.gate, self._perplexity(request.fluency) if request.fluency else None)
