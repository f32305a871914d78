"""The work that a schedule has left, and the hours that it will take."""

import math
from collections import Counter
from collections.abc import Iterator
from statistics import fmean

from asqp.config.settings import DEFAULTS, Settings
from asqp.plan.costs import BYTES_PER_SECOND, Cost, Costs
from asqp.plan.grid import Cell
from asqp.plan.plan import Run, Segment
from asqp.scheduling.placement import Placement
from asqp.scheduling.pruning import share_by_rank
from asqp.scheduling.schedule import Schedule
from asqp.scheduling.search.schedule import SearchSchedule
from asqp.scheduling.search.studies import reachable
from asqp.scheduling.throughput import Throughput
from asqp.store.intervals import checkpoint_interval
from asqp.store.store import END
from asqp.tasks.task import Spent

#: Starting Ray and the workers, and writing the report.
_LAUNCH_SECONDS = 30
#: Handing a task out, and copying its model.
_TASK_SECONDS = 1


class Forecast:
    def __init__(self, costs: Costs, placement: Placement, throughput: Throughput, probe: bool = False) -> None:
        """With `probe`, this machine's CPU is timed if the work directory has no measurement."""
        self.costs, self.placement, self.throughput, self._probe = costs, placement, throughput, probe

    def cost(self, settings: Settings) -> Cost:
        return self.costs.of(settings, bool(self.placement.allocation(settings).gpu))

    def length(self, run: Run) -> float:
        """Of the whole run, on the reference machine."""
        cost = self.cost(run.cell.settings)
        return cost.train + cost.dev + cost.test * (not run.dev_only)

    def learn(self, segment: Segment, spent: Spent, of_member: bool = False) -> None:
        settings, runs = segment.runs[0].cell.settings, {run.key: run for run in segment.runs}
        decoding, trained = 0.0, settings.of_member() if of_member else settings
        for key, share in spent.evaluated:
            cost = self.cost(runs[key].cell.settings)
            decoding += cost.dev + cost.test * (share == END and not runs[key].dev_only)
        for part, reference, seconds in (
            ("train", spent.trained * self.cost(trained).train, spent.train_seconds),
            ("decode", decoding, spent.decode_seconds),
            ("save", spent.saved_bytes / BYTES_PER_SECOND, spent.write_seconds),
        ):
            self.throughput.add(self.placement.allocation(settings), self._model(settings), part, reference, seconds)

    def seconds_left(self, schedules: list[Schedule], reached: dict[str, float], launch: bool = False) -> float:
        """`reached` is the share of each training that need not be done again. `launch` adds what precedes the runs."""
        total = 0.0
        for schedule in schedules:  # one begins when the other has ended
            work = list(self._work(schedule, reached))
            if work:
                busy = sum(seconds / slots for seconds, slots in work)
                tail = fmean(seconds * (1 - 1 / slots) for seconds, slots in work) / 2
                total += max(busy + tail, *(seconds for seconds, _ in work))
        if launch and total:
            total += _LAUNCH_SECONDS + self._scoring(schedules[-1], reached)
        return total

    def _work(self, schedule: Schedule, reached: dict[str, float]) -> Iterator[tuple[float, int]]:
        """The seconds that each run is expected to take, and how many such runs fit at once."""
        chances, trainings = _chances(schedule), set()
        for run in schedule.pending():
            settings, verdict = run.cell.settings, schedule.verdicts[run.cell]
            stops = [rung for rung in schedule.plan.rungs_of(run.cell) if rung not in schedule.records[run.key].scores]
            passing = {rung: chance for rung, chance in chances[run.cell].items() if rung >= verdict.reach}
            for key in run.trainings:
                # A running ensemble's progress is known as a whole.
                known = reached.get(key, reached.get(run.training_key, 0.0) if key in run.models else 0.0)
                start = END if key in trainings else known
                trainings.add(key)
                if key in run.models:
                    seconds = self._seconds(schedule, settings, start, stops, passing, run.dev_only)
                elif reached.get(run.training_key):  # its labels have been written
                    continue
                else:
                    seconds = self._labelling_seconds(settings, start)
                yield seconds, self.placement.allocation(settings).slots
        if isinstance(schedule, SearchSchedule):
            rungs = schedule.prune.rungs
            passing = dict.fromkeys(rungs, schedule.prune.keep)
            for study in schedule.studies:
                runs = len(schedule.search.seeds or [None]) * len(schedule.plan.inputs.folds)
                if count := schedule.unproposed(study) * runs:
                    ends = reachable(schedule.sweep, study)
                    seconds = fmean(self._seconds(schedule, end, 0, list(rungs), passing, True) for end in ends)
                    models = ends[0].ensemble + ends[0].teaches_itself
                    yield from [(seconds, self.placement.allocation(ends[0]).slots)] * count * models

    def _labelling_seconds(self, settings: Settings, start: float) -> float:
        training = (END - start) * self.cost(settings.of_member()).train * self._factor(settings, "train")
        return training + self.cost(settings).labelling * self._factor(settings, "decode") + _TASK_SECONDS

    def _seconds(
        self,
        schedule: Schedule,
        settings: Settings,
        start: float,
        stops: list[float],
        passing: dict[float, float],
        dev_only: bool,
    ) -> float:
        cost = self.cost(settings)
        train, decode, save = (self._factor(settings, part) for part in ("train", "decode", "save"))
        saving = save * cost.weights / BYTES_PER_SECOND
        minutes = schedule.plan.spec.checkpoint_minutes
        least = checkpoint_interval(minutes, 3 * saving)
        saves = train * cost.train // least if least else math.inf
        if minutes is not None:
            saves = min(saves, cost.epochs - 1)
        whole = train * cost.train + 3 * saving * max(0.0, saves)
        seconds = 0.0
        for stop in (*stops, END):
            chance = math.prod(kept for rung, kept in passing.items() if rung < stop)
            stretch = max(0.0, stop - start) * whole + (stop > start) * saving * (1 if stop == END else 3)
            decoding = decode * (cost.dev + cost.test * (stop == END and not dev_only))
            seconds += chance * (stretch + decoding + _TASK_SECONDS)
            start = max(start, stop)
        return seconds

    def _scoring(self, schedule: Schedule, reached: dict[str, float]) -> float:
        """Orders are scored early, so a sweep that has begun is taken to have its scores."""
        cells = [cell for cell in schedule.plan.runs_of if not cell.left_out]
        if reached or len(schedule.pending()) < sum(len(schedule.plan.runs_of[cell]) for cell in cells):
            return 0.0
        most: dict[object, float] = {}
        for cell in cells:
            settings, cost = cell.settings, self.cost(cell.settings)
            subsets = len(schedule.plan.spec.seeds) if settings.subset == "random" else 1
            # The seeds' subsets overlap.
            sentences = cost.scored / settings.fraction * (1 - (1 - settings.fraction) ** subsets)
            seconds = (
                sentences * cost.score * self._factor(settings, "train") / self.placement.allocation(settings).slots
            )
            scorer = settings.dataset, settings.scorer or settings.backbone
            most[scorer] = max(most.get(scorer, 0), seconds)
        return sum(most.values())

    def _factor(self, settings: Settings, part: str) -> float:
        return self.throughput.factor(self.placement.allocation(settings), self._model(settings), part, self._probe)

    def _model(self, settings: Settings) -> str:
        """What measured speeds are kept apart by."""
        engine = "" if self.costs.engine == "auto" else f" {self.costs.engine}"
        own = "".join(
            f" {value}" for name in ("method", "loss") if (value := getattr(settings, name)) != DEFAULTS[name]
        )
        return f"{settings.backbone} {settings.recipe}" + " lora" * bool(settings.lora) + engine + own


def _chances(schedule: Schedule) -> dict[Cell, dict[float, float]]:
    """Each cell's chance to pass each rung that it gets to, were ranks drawn by lot."""
    chances: dict[Cell, dict[float, float]] = {}
    rescuers = Counter(cell.twin for cell in schedule.verdicts if not schedule.verdicts[cell].pruned)
    for group in schedule.brackets:
        live, kept = len(group), {}
        for rung in schedule.prune.rungs:
            kept[rung] = share_by_rank(live, schedule.prune)
            live = round(live * kept[rung])
        for cell in group:
            # A cell that ranks high with augmentation tends to without, so a rescue adds half of what chance would.
            tries = 1 + rescuers[cell] / 2
            own = zip(schedule.rungs_of(cell), kept.values(), strict=True)
            chances[cell] = {} if cell.protected else {rung: 1 - (1 - p) ** tries for rung, p in own}
    return chances
