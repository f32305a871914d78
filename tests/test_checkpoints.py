"""When checkpoints are saved, and that writing them in the background changes nothing."""

import threading
import time
from types import SimpleNamespace

import pytest
import torch
from interrupting import Killed
from test_faults import raising

from asqp.model import predict as decoding
from asqp.store.store import END, Store
from asqp.tasks import checkpoints


@pytest.fixture
def clock(monkeypatch):
    """Time as the checkpoints see it, and the steps that they have saved."""
    clock, save = SimpleNamespace(now=0, write_seconds=0, saved=[]), torch.save

    def timed_save(state, file):
        clock.now += clock.write_seconds
        clock.saved.append(state["progress"]["step"])
        save(state, file)

    monkeypatch.setattr(checkpoints, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(torch, "save", timed_save)
    return clock


def test_a_short_run_saves_only_where_it_stops(launcher, clock):
    assert launcher("baseline: {lora: 0}\nprune: {rungs: [0.25, 0.5]}") == {"finished": 1} and clock.saved == [8]


@pytest.mark.parametrize(
    ("text", "write_seconds", "saved"),
    [
        ("", 0, [4, 7, 10, 12]),
        ("", 4, [4, 9, 12]),
        ("checkpoint_minutes: 0", 0, [2, 4, 6, 8, 10, 12]),
        ("checkpoint_minutes: 1", 4, [4, 8, 12]),
    ],
    ids=["each minute", "more seldom on a slow disk", "each epoch", "at the first epoch's end after a minute"],
)
def test_checkpoints_go_by_time(launcher, clock, monkeypatch, text, write_seconds, saved):
    def take_time(job, share):
        clock.now += 25

    real = checkpoints.Checkpoints.save_step
    monkeypatch.setattr(checkpoints.Checkpoints, "save_step", lambda self: (real(self), self.wait()))
    clock.write_seconds = write_seconds
    launcher(text, "epochs=6", after_step=take_time)
    assert clock.saved == saved


def test_a_kill_loses_what_came_after_the_last_minutes_checkpoint(launcher, clock):
    kill = raising(Killed, 7 / 8)

    def after_step(job, share):
        clock.now += 60 * (share == 4 / 8)
        kill(job, share)

    assert launcher(after_step=after_step) == {"finished": 1}
    assert [8 * share for share in launcher.steps] == [1, 2, 3, 4, 5, 6, 7, 6, 7, 8]


@pytest.mark.parametrize("engine", ["plain", "static"])
def test_a_slow_write_holds_the_step_at_which_it_began(launcher, monkeypatch, engine):
    save, changed, threads = torch.save, [], set()

    def slow_save(state, file):
        before = [weight.clone() for weight in state["weights"].values()]
        time.sleep(0.15)
        changed.append(not all(map(torch.equal, before, state["weights"].values())))
        threads.add(threading.current_thread())
        save(state, file)

    monkeypatch.setattr(torch, "save", slow_save)
    launcher(f"checkpoint_minutes: 0\nengine: {engine}")
    assert changed == [False] * 4 and threading.current_thread() not in threads


def test_weights_are_written_during_decoding_and_are_there_before_the_run_counts(launcher, monkeypatch):
    decoded, save, predict, add = threading.Event(), torch.save, decoding.predict, Store.add_measurement

    def late_save(state, file):
        assert decoded.wait(60)
        time.sleep(0.3)
        save(state, file)

    def checked_add(store, run, share, measurement):
        assert torch.load(store.checkpoint(*store.trainings(), END))["progress"]["step"] == 8
        add(store, run, share, measurement)

    monkeypatch.setattr(torch, "save", late_save)
    monkeypatch.setattr(decoding, "predict", lambda *given, **named: (predict(*given, **named), decoded.set())[0])
    monkeypatch.setattr(Store, "add_measurement", checked_add)
    assert launcher("retries: 0") == {"finished": 1}
