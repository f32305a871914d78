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
from asqp.errors import InputError
from asqp.files import publish
from asqp.rewrite.api.fetch import Cost, Want, cost, fetch
from asqp.rewrite.api.teacher import ApiTeacher
from asqp.rewrite.augment import Rewrite, rewrite_all
from asqp.rewrite.gate import Gate
from asqp.rewrite.perplexity import Perplexity
from asqp.rewrite.teachers import Teacher
from asqp.settings import Settings
from asqp.sweep.plan import Plan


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
        self._teachers: dict[object, Teacher] = {}
        self._perplexity = cache(lambda name: Perplexity(self._inputs.model(name, "fluency"), workdir))

    def cost(self) -> Cost:
        return cost(self._wants(perplexity=False))

    def fetch(self, progress: Callable[[int, int], None]) -> None:
        fetch(self._wants(perplexity=True), progress)

    def accepted(self, request: Request) -> list[Rewrite]:
        examples, about = self._examples(request), dict(request.about)
        outcome = rewrite_all(examples, request.mode, self._teacher(request), request.tau or 0, self._gate(request))
        for rejection in outcome.rejections:
            row = {"dataset": about["dataset"], "teacher": request.name, **asdict(rejection)}
            self._rejections[json.dumps(row) + "\n"] = None
        if not outcome.accepted:
            split, off = ("test", "attack: none") if request.mode == "attack" else ("training", "augment: none")
            seed = f" with seed {about['seed']}" if "seed" in about else ""
            reasons = ", ".join(f"{reason}: {times}" for reason, times in outcome.rejected.most_common(3))
            with self._inputs.blaming(request.setting, request.name):
                raise InputError(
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

    def _wants(self, perplexity: bool) -> Iterator[Want]:
        runs = self._plan.runs
        requests = [training_request(run.cell.settings, run.seed) for run in runs]
        for request in filter(None, dict.fromkeys(requests + [attack_request(run.cell.settings) for run in runs])):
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
