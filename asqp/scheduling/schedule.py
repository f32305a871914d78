"""What to train next, and what has become of every run. No files, clocks or processes are involved."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from dataclasses import replace
from statistics import fmean

from asqp.plan.grid import Cell
from asqp.plan.plan import Plan, Run, Segment
from asqp.scheduling.pruning import Verdict, brackets, families, judge, mean_score, strata
from asqp.store.history import by_seed
from asqp.store.store import END, Record

_NEVER = (math.inf,)


class Schedule:
    def __init__(self, plan: Plan, records: Mapping[str, Record], prune: bool = True) -> None:
        """`records` has an entry for each run's key. Without `prune`, rungs are scored and nothing is decided."""
        self.plan = plan
        self.records = dict(records)
        self.verdicts: dict[Cell, Verdict] = {}
        self.prune = plan.spec.prune if prune else replace(plan.spec.prune, rungs=())
        self.sharing: dict[str, list[Run]] = defaultdict(list)
        #: The same with the runs that have a training as a member.
        self.users: dict[str, list[Run]] = defaultdict(list)
        self.busy: set[str] = set()

        self._families: list[list[list[Cell]]] = []
        #: Each cell's family, and its bracket in that.
        self._bracket_of: dict[Cell, tuple[int, int]] = {}
        self.strata: list[list[Cell]] = []
        self._stratum_of: dict[Cell, int] = {}
        self._order: list[Run] = []
        self._position: dict[Run, int] = {}
        #: The rung scores on which each cell was last judged.
        self._means: dict[Cell, str] = {}
        self._finals: dict[Cell, float | None] = {}
        self._leaders: dict[int, Cell | None] = {}

        self._length: Callable[[Run], float] = lambda _: 0.0
        self._lane: Callable[[Run], Hashable] = lambda _: None
        self._longest: dict[tuple[int, int], float] = {}
        self._queues: dict[Hashable, list[tuple[tuple[float, ...], int]]] = defaultdict(list)
        self._queued: set[Run] = set()
        self._put_off: set[Run] = set()
        #: The cells that go on unranked, since their rivals are left to another launch.
        self._unrivalled: set[Cell] = set()
        self._populate()
        self._review(self.plan.runs_of)
        if any(cell.left_out for cell in plan.runs_of):
            self._unrivalled = self._waiting_for_others()
            self._enqueue(self._order)

    @property
    def brackets(self) -> list[list[Cell]]:
        return [group for groups in self._families for group in groups]

    def rungs_of(self, cell: Cell) -> tuple[float, ...]:
        """The shares of its training at which it is ranked."""
        return self.plan.rungs_of(cell) if self.prune.rungs else ()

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
        """Those that this launch is to run."""
        return [run for run in self._order if self.status(run) == "pending" and not run.cell.left_out]

    def arrange(self, length: Callable[[Run], float], lane: Callable[[Run], Hashable]) -> None:
        """From now on, long runs start first. Runs that take the same resources are in the same `lane`."""
        self._length, self._lane, self._longest = length, lane, {}
        for run in self.pending():
            bracket = self._bracket_of[run.cell]
            self._longest[bracket] = max(self._longest.get(bracket, 0), length(run))
        for cell, bracket in self._bracket_of.items():  # twins go last, or they would wait on disk for a rescue
            if cell.twin and bracket in self._longest and (theirs := self._bracket_of[cell.twin]) in self._longest:
                self._longest[theirs] = min(self._longest[theirs], self._longest[bracket])
        self._queues.clear()
        self._queued.clear()
        self._enqueue(self._order)

    def urgency(self, lane: Hashable) -> tuple[float, ...]:
        """Of the next run that can start in the lane. The lowest is the most urgent."""
        queue = self._queues.get(lane, [])
        while queue and ((first := self._order[queue[0][1]]).training_key in self.busy or not self._ready(first)):
            self._queued.remove(self._order[heapq.heappop(queue)[1]])
        return (*queue[0][0], queue[0][1]) if queue else _NEVER

    def take(self, lanes: Container[Hashable] | None = None) -> Segment | None:
        """The next piece of work, in one of `lanes`, if any can start now. A training is never in two at once."""
        ready = [lane for lane in self._queues if (lanes is None or lane in lanes) and self.urgency(lane) != _NEVER]
        if not ready:
            return None
        first = self._order[heapq.heappop(self._queues[min(ready, key=self.urgency)])[1]]
        self._queued.remove(first)
        self._put_off.discard(first)
        self.busy.add(first.training_key)
        runs = [run for run in self.sharing[first.training_key] if self._ready(run)]
        stop = min(self._reach(run.cell) for run in runs)
        rungs = sorted({rung for run in runs for rung in self.plan.rungs_of(run.cell)})
        return Segment(runs, stop, bool(self.prune.rungs), tuple(rungs))

    def complete(self, segment: Segment, records: Mapping[str, Record]) -> list[Run]:
        """Take in what a segment found. Returns the runs whose standing may have changed.

        A run that has neither a new score nor an error is handed out again.
        """
        self.busy.remove(segment.training_key)
        self.records |= records
        return self._review(dict.fromkeys(run.cell for run in self.sharing[segment.training_key]))

    def give_up(self, run: Run, error: str) -> None:
        """Hears that a run failed for its settings. A cell's run is tried again by the next launch all the same."""

    def final_score(self, cell: Cell) -> float | None:
        """The mean dev F1 of a cell's finished seeds, once none is pending."""
        return self._finals[cell]

    def best(self, cells: Iterable[Cell]) -> Cell | None:
        scores = {cell: score for cell in cells if (score := self._finals[cell]) is not None}
        return max(scores, key=scores.__getitem__, default=None)

    def beaten_by(self, cell: Cell) -> Cell | None:
        """The leader of the cell's stratum, unless that is the cell itself or the cell is not yet through."""
        through = self._finals[cell] is not None or self.verdicts[cell].pruned
        leader = self._leaders.get(self._stratum_of[cell]) if through else None
        return None if leader is cell else leader

    def _populate(self) -> None:
        self.strata = strata(self.plan.runs_of, self.prune.within)
        self._stratum_of = {cell: n for n, stratum in enumerate(self.strata) for cell in stratum}
        for index, family in enumerate(families(self.plan.runs_of, self.prune)):
            self._families.append([])
            for group in brackets(family, self.prune):
                self._add_bracket(index, group)

    def _add_bracket(self, family: int, group: list[Cell]) -> None:
        for cell in group:
            self._bracket_of[cell] = family, len(self._families[family])
            for run in self.plan.runs_of[cell]:
                self._position[run] = len(self._order)
                self._order.append(run)
                self.sharing[run.training_key].append(run)
                for training in run.trainings:
                    self.users[training].append(run)
        self._families[family].append(group)

    def _judge(self, family: int) -> dict[Cell, Verdict]:
        return judge(self._families[family], self.prune, self._records_of, self.rungs_of)

    def _priority(self, run: Run) -> tuple[float, ...]:
        """Under pruning, runs start bracket by bracket, so that few are paused at any time.

        Nothing waits for a run that has passed its last rung, so it goes by its own length, and short ones fill the
        sweep's end. Each holds a checkpoint meanwhile, so there is one at most for each further worker.
        """
        if not self.prune.rungs:
            return (-self._length(run),)
        bracket = self._bracket_of[run.cell]
        longest, through = (
            self._longest.get(bracket, math.inf),
            self.rungs_of(run.cell)[-1] in self.records[run.key].scores,
        )
        if through and self._length(run) < longest < math.inf and len(self._put_off) < len(self.busy) - 1:
            self._put_off.add(run)
            longest = self._length(run)
        return -longest, *bracket, -self._length(run)

    def _ready(self, run: Run) -> bool:
        reach, is_due = self._reach(run.cell), self.status(run) == "pending" and not run.cell.left_out
        return is_due and (reach == END or self._lacks_score(run, reach))

    def _reach(self, cell: Cell) -> float:
        return END if cell in self._unrivalled else self.verdicts[cell].reach

    def _waiting_for_others(self) -> set[Cell]:
        """The cells whose verdicts need a score of a cell that `--only` leaves out: as a rival, or as its twin."""
        waiting = {
            run.cell
            for run in self._order
            if run.cell.left_out and self.status(run) == "pending" and self._lacks_score(run, END)
        }
        while True:
            brackets = {self._bracket_of[each] for cell in waiting for each in (cell, cell.twin) if each}
            if (more := {cell for cell, bracket in self._bracket_of.items() if bracket in brackets}) == waiting:
                return waiting
            waiting = more

    def _lacks_score(self, run: Run, reach: float) -> bool:
        return any(rung <= reach and rung not in self.records[run.key].scores for rung in self.rungs_of(run.cell))

    def _review(self, cells: Iterable[Cell]) -> list[Run]:
        """Brings up to date what follows from the records of these cells. It takes no longer in a larger sweep."""
        changed = dict.fromkeys(cells)
        for family in dict.fromkeys([self._bracket_of[cell][0] for cell in changed if self._has_news(cell)]):
            verdicts = self._judge(family)
            changed |= dict.fromkeys(cell for cell in verdicts if verdicts[cell] != self.verdicts.get(cell))
            self.verdicts |= verdicts
        for stratum in {self._stratum_of[cell] for cell in changed if self._has_new_final(cell)}:
            if (
                leader := self.best(cell for cell in self.strata[stratum] if not cell.left_out)
            ) is not self._leaders.get(stratum):
                self._leaders[stratum] = leader
                changed |= dict.fromkeys(self.strata[stratum])
        runs = [run for cell in changed for run in self.plan.runs_of[cell]]
        self._enqueue(runs)
        return runs

    def _has_news(self, cell: Cell) -> bool:
        records = self._records_of(cell)
        means = repr([mean_score(records, rung) for rung in self.rungs_of(cell)])  # as text, NaN equals itself
        before, self._means[cell] = self._means.get(cell), means
        return means != before

    def _has_new_final(self, cell: Cell) -> bool:
        runs = self.plan.runs_of[cell]
        scores = by_seed((run.seed, self.records[run.key].final) for run in runs).values()
        final = fmean(scores) if scores and all(self.status(run) != "pending" for run in runs) else None
        before, self._finals[cell] = self._finals.get(cell), final
        return final != before

    def _enqueue(self, runs: Iterable[Run]) -> None:
        for run in runs:
            if run not in self._queued and self._ready(run):
                self._queued.add(run)
                heapq.heappush(self._queues[self._lane(run)], (self._priority(run), self._position[run]))

    def _records_of(self, cell: Cell) -> list[Record]:
        return [self.records[run.key] for run in self.plan.runs_of[cell]]
