"""The schedule of a search. It grows: once a study's trials have ended, its next wave is proposed."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from statistics import fmean
from typing import Any

from asqp.config.naming import label
from asqp.config.spec import Prune, Search, label_of
from asqp.plan.grid import Cell
from asqp.plan.plan import Plan, Run, Segment, leave_out, merged
from asqp.scheduling.pruning import Verdict, judge_waves
from asqp.scheduling.schedule import Schedule
from asqp.scheduling.search.propose import Result, propose
from asqp.scheduling.search.studies import Params, Study, studies_of, trial_cell, trial_runs
from asqp.store.store import CLAIM, UNTUNED, Record, Store

STUDIES = "studies"


class SearchSchedule(Schedule):
    """Each study is a stratum, and each of its waves a bracket. `plan` holds the trials so far."""

    def __init__(self, sweep: Plan, search: Search, store: Store, save: Callable[[str, dict[str, Any]], None]) -> None:
        """`save` stores a study under its key: another version of Optuna would not propose the same trials."""
        self.sweep, self.search, self._store, self._save = sweep, search, store, save
        self.studies = studies_of(sweep, search)
        # Under a name of its own, it claims its winners' weights and leaves the sweep's claims alone.
        spec = replace(
            sweep.spec, name=f"{sweep.spec.name}{CLAIM}", prune=Prune(search.rungs, search.keep), keep_weights="best"
        )
        super().__init__(Plan(replace(sweep.file, spec=spec), sweep.inputs, {}), {})
        for index, study in enumerate(self.studies):
            stored = store.document(STUDIES, study.key) or {}
            study.proposed, study.diverged = stored.get("waves", []), stored.get("diverged", {})
            self._grow(index)

    def complete(self, segment: Segment, records: Mapping[str, Record]) -> list[Run]:
        runs = super().complete(segment, records)
        for index in dict.fromkeys(self._stratum_of[run.cell] for run in self.sharing[segment.training_key]):
            runs += self._grow(index)
        return runs

    def give_up(self, run: Run, error: str) -> None:
        study = self.studies[self._stratum_of[run.cell]]
        study.diverged[run.key] = error
        self._keep(study)

    def failures(self) -> int:
        """The trials' runs that failed and might not next time, or that leave their study without a winner."""
        diverged = {key for study in self.studies for key in study.diverged}
        lost = {trial for study in self.studies if not self.winner(study) for trial in study.trials}
        failed = [run for run in self.plan.runs if self.status(run) == "failed"]
        return sum(run.key not in diverged or run.cell in lost for run in failed)

    def idle_ranges(self) -> list[str]:
        """The searched settings that have no effect on any cell."""
        return [name for name in self.search.ranges if not any(name in study.ranges for study in self.studies)]

    def release_weights(self) -> None:
        """Once the sweep's own runs have claimed those that they need."""
        for training in self.users:
            self._store.keep_weights(training, self.plan.spec.name, False)

    def unproposed(self, study: Study) -> int:
        return 0 if [] in study.proposed else self.search.trials - len(study.trials)

    def score(self, trial: Cell) -> float | None:
        """The mean dev F1 of a trial that was not pruned and whose seeds all finished."""
        finals = [record.final for record in self._records_of(trial) if record.final is not None]
        whole = len(finals) == len(self.plan.runs_of[trial]) and not self.verdicts[trial].pruned
        return fmean(finals) if whole else None

    def winner(self, study: Study) -> Cell | None:
        """The best trial so far. Of equals, the first."""
        scores = {trial: score for trial in study.trials if (score := self.score(trial)) is not None}
        return max(scores, key=scores.__getitem__, default=None)

    def beaten_by(self, cell: Cell) -> Cell | None:
        leader = None if self.final_score(cell) is None else self.winner(self.studies[self._stratum_of[cell]])
        return None if leader is cell else leader

    def sweep_plan(self) -> Plan:
        """The sweep with the winners' values. Until there are winners, its runs have keys under which nothing is."""
        plan = replace(self.sweep, runs_of={})
        if self.pending():
            for cell, runs in self.sweep.runs_of.items():
                plan.runs_of[cell] = [
                    replace(
                        run,
                        key=UNTUNED + run.key,
                        training_key=UNTUNED + run.training_key,
                        members=tuple(UNTUNED + key for key in run.members),
                    )
                    for run in runs
                ]
            return plan
        tuned = {cell: replace(cell, fixed=frozenset()) for cell in self.sweep.runs_of}
        for study in self.studies:
            if winner := self.winner(study):
                for cell in study.cells:
                    params = {name: value for name, value in study.trials[winner].items() if name not in cell.values}
                    tuned[cell].settings, tuned[cell].untuned = self.sweep.varied(cell, params), cell.settings
                    tuned[cell].label = label_of(plan.spec, self.sweep.as_selected(cell, params))
        for cell in tuned.values():
            cell.twin = cell.twin and tuned[cell.twin]
        plan.runs_of = {cell: plan.runs_for(cell, plan.spec.seeds) for cell in merged(list(tuned.values()))}
        leave_out(list(plan.runs_of), plan.file.only)
        return plan

    def _populate(self) -> None:
        self._families = [[] for _ in self.studies]
        self.strata = [[] for _ in self.studies]

    def _judge(self, family: int) -> dict[Cell, Verdict]:
        return judge_waves(self._families[family], self.prune, self._records_of)

    def _grow(self, index: int) -> list[Run]:
        study, waves, runs = self.studies[index], self._families[index], []
        while room := self.search.trials - len(study.trials):
            if len(waves) == len(study.proposed):
                so_far = (run for trial in study.trials for run in self.plan.runs_of[trial])
                if [] in study.proposed or any(self.status(run) == "pending" for run in so_far):
                    break
                study.proposed.append(self._propose(study))
                self._keep(study)
            runs += self._add_wave(index, study.proposed[len(waves)][:room])
        return runs

    def _propose(self, study: Study) -> list[Params]:
        """A whole wave, even where `trials` takes a part: a study that is extended then equals a longer one."""
        tried = {trial.settings for trial in study.trials}

        def is_new(params: Params) -> bool:
            excluded = () if study.cell.included else self.sweep.spec.exclude
            if any(self.sweep.selects(selector, study.cell, params) for selector in excluded):
                return False
            count = len(tried)
            tried.add(trial_cell(self.sweep, study, params).settings)
            return len(tried) > count

        results = [
            Result(params, [found.score or 0 for found in self.verdicts[trial].decisions], self.score(trial))
            for trial, params in study.trials.items()
        ]
        return propose(study.ranges, study.start, results, self.search.parallel, is_new)

    def _add_wave(self, index: int, wave: Iterable[Params]) -> list[Run]:
        study, cells = self.studies[index], []
        for params in wave:
            cells.append(cell := trial_cell(self.sweep, study, params))
            cell.protected = not study.trials  # so that the winner is no worse on dev than the file's own values
            study.trials[cell] = params
            self.plan.labels[cell] = f"{study.label} trial {len(study.trials)} ({label(params, list(params))})"
            self.plan.runs.extend(runs := trial_runs(self.sweep, cell, self.search))
            self.plan.runs_of[cell] = runs
            for run in runs:
                if run.key not in self.records:
                    self.records[run.key] = replace(self._store.record(run.key), error=study.diverged.get(run.key))
            self._stratum_of[cell] = index
        self.strata[index] += cells
        self._add_bracket(index, cells)
        return self._review(cells)

    def _keep(self, study: Study) -> None:
        self._save(study.key, {"waves": study.proposed, "diverged": study.diverged})
