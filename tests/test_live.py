"""What can be seen of a run while it trains."""

import json
import os
import threading
import time

import pytest
from interrupting import Killed
from wandb_server import KEY
from wandb_uploads import UploadServer

from asqp.executors.courier import Courier
from asqp.launcher.progress import ProgressReporter
from asqp.monitor.status import read_status
from asqp.monitor.text import status_text
from asqp.report.build import load_results
from asqp.store.store import END
from asqp.tasks.readings import spread
from asqp.tracking.read import read_logs


@pytest.fixture
def readings(monkeypatch):
    """Those that reach the launcher. One is taken after every update, and goes into the status at once."""
    monkeypatch.setattr("asqp.tasks.training.READING_SECONDS", 0)
    found, real = [], ProgressReporter.show_reading

    def show(self, key, runs, task, reading):
        real(self, key, runs, task, reading)
        self.status.write()
        found.extend(filter(None, [reading]))

    monkeypatch.setattr(ProgressReporter, "show_reading", show)
    return found


def curve(log, name):
    return [(row["step"], row[name]) for row in log.history if name in row]


def run_logs(launcher):
    return [log for log in read_logs(launcher.workdir / "wandb", history=True)[0] if log.kind == "run"]


@pytest.mark.parametrize("method", ["generate", "dot", "hgcn"])
def test_the_live_curve_is_the_start_of_the_logged_one_also_after_a_pause(method, launcher, readings, tiny_bert):
    def pause(task, share):
        if share > 0.6 and not paused:
            paused.append(len(readings))
            raise Killed

    paused, changes = [], [f"method={method}", *[f"backbone={tiny_bert}"] * (method == "hgcn")]
    assert launcher("checkpoint_minutes: 0", *changes, after_step=pause) == {"finished": 1}
    logged = curve(run_logs(launcher)[0], "loss")
    assert 0 < paused[0] < len(readings) and readings[-1].losses == logged and readings[-1].seconds_left == 0
    for reading in readings:
        assert reading.losses == logged[: reading.step] and reading.updates_per_second > 0
        assert reading.seconds_left == pytest.approx((reading.steps - reading.step) / reading.updates_per_second)


def test_the_status_has_a_running_runs_figures_and_an_ended_ones_no_more(launcher, readings):
    seen = []
    launcher("", "ensemble=2", after_step=lambda task, share: seen.append(read_status(launcher.workdir)))
    steps = [status["cells"][0]["runs"][0].get("live", {}).get("step") for status in seen]
    assert steps == [None, *range(1, 8)] * 2
    assert all(words in status_text(seen[-1]) for words in ("loss ", "updates/s", "of training left"))
    assert "live" not in read_status(launcher.workdir)["cells"][0]["runs"][0]


def test_a_plugins_losses_are_spread_over_its_steps():
    assert spread([4, 3, float("nan"), 1], 40) == [(10, 4), (20, 3), (40, 1)] and spread([], 5) == []
    assert len(points := spread(list(range(1000)), 100)) == 100 and points[-1] == (100, 999)


def test_dev_every_adds_points_and_changes_no_key_and_no_weight(launcher, readings, tmp_path):
    text, changes = (
        "axes: {beams: [1, 2]}\nprune: {rungs: [0.5], keep: 1}",
        ("epochs=60", "freeze_embeddings=false", "eval_limit=8"),
    )
    launcher(text, *changes)
    plain = {log.config["key"]: log for log in run_logs(launcher)}
    launcher.workdir = tmp_path / "watched"
    launcher(f"{text}\ndev_every: 15", *changes)
    assert [step for step, _ in readings[-1].dev_f1] == [30, 60, 90] and len(plain) == 2
    for log in run_logs(launcher):
        other, points = plain[log.config["key"]], dict(curve(log, "epoch_dev_f1"))
        assert curve(log, "loss") == curve(other, "loss") and log.dev_curve() == other.dev_curve()
        assert list(points) == [30, 60, 90] and points[60] == dict(log.dev_curve())[60] and points[90] > 0
        assert not curve(other, "epoch_dev_f1")


def test_a_task_does_not_wait_for_a_launcher_that_is_busy_and_stops_when_told():
    delivered, free = [], threading.Event()
    courier = Courier(lambda letter: free.wait(30) and delivered.append(letter))
    courier.send(node="one")
    courier.update(share=0.5)
    courier.send(note="two")
    assert not delivered
    free.set()
    courier.finish(outcome="three")
    assert [letter for letter in delivered if "share" not in letter] == [
        {"node": "one"},
        {"note": "two"},
        {"outcome": "three"},
    ]

    def stop(letter):
        raise SystemExit

    (courier := Courier(stop)).send(node="one")
    with pytest.raises(SystemExit):
        for _ in range(3000):
            courier.update(share=0.5)
            time.sleep(0.01)


@pytest.mark.slow
def test_an_online_log_has_its_curve_before_the_run_ends_and_each_point_once(launcher, readings, monkeypatch):
    class Enough(KeyboardInterrupt):
        pass

    def interrupt(task, share):
        if share == 0.5:
            raise Enough

    def await_curve(task, share):
        deadline = time.monotonic() + 60
        while share == END and not any("loss" in json.loads(row) for row in server.history[known:]):
            assert time.monotonic() < deadline
            time.sleep(0.1)

    with UploadServer() as server:
        variables = {"WANDB_MODE": "online", "WANDB_BASE_URL": server.url, "WANDB_API_KEY": KEY, "NETRC": os.devnull}
        for name, value in (variables | {"NO_PROXY": "127.0.0.1"}).items():
            monkeypatch.setenv(name, value)
        with pytest.raises(Enough):
            launcher("checkpoint_minutes: 0", after_step=interrupt)
        known = len(server.history)
        assert launcher("checkpoint_minutes: 0", after_step=await_curve) == {"finished": 1}
        server.shutdown()
    assert "Trying again" not in launcher.said and known
    (log,) = run_logs(launcher)
    assert [step for step, _ in curve(log, "loss")] == list(range(1, 9)) and curve(log, "updates_per_second")
    assert log.id in server.closed and log.predictions()
    assert len(load_results(launcher.workdir, note=pytest.fail).finished) == 1
