"""What a later launch finds in the store: real training, scheduled in this process without Ray."""

import pytest

from asqp.plan.preparation import Preparation
from asqp.scheduling.retention import Retention
from asqp.scheduling.schedule import Schedule
from asqp.store import open_store
from asqp.store.store import END, Record
from asqp.tasks.attempt import run_task
from asqp.tasks.task import Reporter, TaskContext


@pytest.fixture
def store(tmp_path):
    return open_store(tmp_path / "runs")


@pytest.fixture
def launch(plan_of, store, tmp_path, tiny_t5, tiny_data):
    """Runs a sweep of eight updates a run. Gives its schedule and the shares of training at which it updated."""
    base = f"base: {{dataset: {tiny_data}, backbone: {tiny_t5}, recipe: fast, steps: 8, eval_limit: 2, attack: none}}"

    def launch(text, *changes, stop_at=None):
        plan, updates = plan_of(f"{base}\nseeds: [1]\n{text}", changes=changes), []
        schedule, preparation = Schedule(plan, store.records(run.key for run in plan.runs)), Preparation(plan, store)
        retention = Retention(schedule, store)
        retention.review(plan.runs)

        def report(share):
            if share == stop_at:
                raise KeyboardInterrupt
            updates.append(share)

        place = TaskContext(workdir=store.workdir, logs=tmp_path, threads=1, gpu=False)
        while segment := schedule.take():
            run_task(preparation.task(segment), place, Reporter(report))
            retention.review(schedule.complete(segment, store.records(run.key for run in segment.runs)))
        return schedule, updates

    return launch


BASELINE = "baseline: {lora: 0}\nprune: {rungs: [0.25, 0.5]}"


def test_an_interrupted_run_goes_on_from_its_last_epoch(launch, store):
    with pytest.raises(KeyboardInterrupt):
        launch(BASELINE, "checkpoint_minutes=0", stop_at=0.75)
    schedule, updates = launch(BASELINE)
    assert updates == [0.875, 1]
    assert store.checkpoints(schedule.plan.runs[0].training_key) == [END]


def test_another_attack_needs_no_training(launch):
    text = "axes: {lr: [1e-3, 1e-4]}\nprune: {rungs: [0.5]}\nkeep_weights: all"
    first, _ = launch(text)
    second, updates = launch(text, "attack=rules")
    assert updates == [] and list(second.verdicts.values()) == list(first.verdicts.values())
    assert second.tally() == first.tally() and not second.records.keys() & first.records.keys()


def test_kept_weights_do_not_take_a_cell_out_of_the_ranking(launch):
    launch(BASELINE)
    schedule, updates = launch(BASELINE, "beams=2")
    assert updates == [0.125, 0.25, 0.375, 0.5]
    assert list(schedule.records[schedule.plan.runs[0].key].scores) == [0.25, 0.5]


@pytest.mark.parametrize(("leader_has_weights", "kept"), [(True, []), (False, [END])])
def test_earlier_weights_give_way_only_to_weights_that_exist(plan_of, store, leader_has_weights, kept):
    plan = plan_of("axes: {lora: [1, 2]}\nseeds: [1]")
    beaten, leader = plan.runs
    for run in [beaten, leader][: 1 + leader_has_weights]:
        (path := store.checkpoint(run.training_key, END)).parent.mkdir(parents=True)
        path.touch()
    schedule = Schedule(plan, {beaten.key: Record(final=10), leader.key: Record(final=20)})
    Retention(schedule, store).review(plan.runs)
    assert store.checkpoints(beaten.training_key) == kept
