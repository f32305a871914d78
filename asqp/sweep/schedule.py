"""What to train next, and what has become of every run. No files, clocks or processes are involved."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from statistics import fmean

from asqp.sweep.grid import Cell
from asqp.sweep.plan import Plan, Run
from asqp.sweep.pruning import Verdict, brackets, families, judge, strata
from asqp.sweep.store import END, Record


@dataclass(frozen=True)
class Segment:
    """One training, taken as far as `stop`, and the runs that evaluate it."""

    runs: list[Run]
    stop: float
    #: Whether pruning decides on the scores at the rungs.
    ranked: bool = True

    @property
    def training_key(self) -> str:
        return self.runs[0].training_key


class Schedule:
    def __init__(self, plan: Plan, records: Mapping[str, Record], prune: bool = True) -> None:
        """`records` has an entry for each run's key. Without `prune`, rungs are scored and nothing is decided."""
        self.plan = plan
        self.records = dict(records)
        self.verdicts: dict[Cell, Verdict] = {}
        self.prune = plan.spec.prune if prune else replace(plan.spec.prune, rungs=())
        self._families = [brackets(family, self.prune) for family in families(plan.runs_of, self.prune)]
        self._family_of = {cell: n for n, groups in enumerate(self._families) for group in groups for cell in group}
        self._stratum_of = {cell: stratum for stratum in strata(plan.runs_of, self.prune.within) for cell in stratum}

        # Runs are started bracket by bracket, so that few are paused at any time.
        self._order = [run for cell in self._family_of for run in plan.runs_of[cell]]
        self._position = {run: position for position, run in enumerate(self._order)}
        self.sharing: dict[str, list[Run]] = defaultdict(list)
        for run in self._order:
            self.sharing[run.training_key].append(run)
        self._queue: list[int] = []
        self._queued: set[Run] = set()
        self.busy: set[str] = set()
        self._review(range(len(self._families)))

    @property
    def brackets(self) -> list[list[Cell]]:
        return [group for groups in self._families for group in groups]

    def status(self, run: Run) -> str:
        record = self.records[run.key]
        if record.final is not None:
            return "finished"
        if record.error is not None:
            return "failed"
        return "pruned" if self.verdicts[run.cell].pruned else "pending"

    def tally(self) -> Counter[str]:
        return Counter(map(self.status, self._order))

    def pending(self) -> list[Run]:
        return [run for run in self._order if self.status(run) == "pending"]

    def take(self) -> Segment | None:
        """The next piece of work, if any can start now. A training is never in two segments at once."""
        while self._queue:
            first = self._order[heapq.heappop(self._queue)]
            self._queued.remove(first)
            if first.training_key not in self.busy and self._ready(first):
                self.busy.add(first.training_key)
                runs = [run for run in self.sharing[first.training_key] if self._ready(run)]
                return Segment(runs, min(self.verdicts[run.cell].reach for run in runs), bool(self.prune.rungs))
        return None

    def complete(self, segment: Segment, records: Mapping[str, Record]) -> list[Run]:
        """Take in what a segment found. Returns the runs whose standing may have changed."""
        self.busy.remove(segment.training_key)
        self.records |= records
        return self._review({self._family_of[run.cell] for run in self.sharing[segment.training_key]})

    def final_score(self, cell: Cell) -> float | None:
        """The mean dev F1 of a cell's finished seeds, once none is pending."""
        runs = self.plan.runs_of[cell]
        scores = [score for run in runs if (score := self.records[run.key].final) is not None]
        return fmean(scores) if scores and all(self.status(run) != "pending" for run in runs) else None

    def best(self, cells: Iterable[Cell]) -> Cell | None:
        scores = {cell: score for cell in cells if (score := self.final_score(cell)) is not None}
        return max(scores, key=scores.__getitem__, default=None)

    def beaten_by(self, cell: Cell) -> Cell | None:
        """The leader of the cell's stratum, unless that is the cell itself or the cell is not yet through."""
        leader = None if self.final_score(cell) is None else self.best(self._stratum_of[cell])
        return None if leader is cell else leader

    def _ready(self, run: Run) -> bool:
        reach = self.verdicts[run.cell].reach
        return self.status(run) == "pending" and (reach == END or self._lacks_score(run, reach))

    def _lacks_score(self, run: Run, reach: float) -> bool:
        return any(rung <= reach and rung not in self.records[run.key].scores for rung in self.prune.rungs)

    def _review(self, indices: Iterable[int]) -> list[Run]:
        runs = []
        for index in indices:
            verdicts = judge(self._families[index], self.prune, self._records_of)
            self.verdicts |= verdicts
            runs += [run for cell in verdicts for run in self.plan.runs_of[cell]]
        for run in runs:
            if run not in self._queued and self._ready(run):
                self._queued.add(run)
                heapq.heappush(self._queue, self._position[run])
        return runs

    def _records_of(self, cell: Cell) -> list[Record]:
        return [self.records[run.key] for run in self.plan.runs_of[cell]]
