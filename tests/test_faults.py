"""What goes wrong while a sweep runs. The training is real; test_chaos.py and test_cluster.py add Ray."""

import errno
import resource
import shutil
import socket
import time
import zipfile
from contextlib import closing
from types import SimpleNamespace

import pytest
import torch
from conftest import asqp
from interrupting import Killed
from wandb_server import KEY, WandbServer

from asqp.config.spec import Wandb
from asqp.errors import InputError
from asqp.model import decode, train
from asqp.monitor.status import read_status
from asqp.scheduling import stopping
from asqp.store.store import END, Store
from asqp.tasks import task
from asqp.tracking import write
from asqp.tracking.read import read_logs

pytestmark = pytest.mark.slow

EACH_EPOCH = "checkpoint_minutes: 0"


def final(launcher):
    (path,) = launcher.workdir.glob("store/runs/*")
    return launcher.store.measurements(path.name)[END]


@pytest.fixture
def undisturbed(launcher):
    """The loss curve."""
    launcher()
    loss = final(launcher)["loss"]
    shutil.rmtree(launcher.workdir)
    return loss


def raising(error, *shares):
    left = list(shares)

    def after_step(job, share):
        if left and share == left[0]:
            left.pop(0)
            raise error

    return after_step


def test_a_worker_may_die_any_number_of_times_while_the_run_gets_further(launcher, undisturbed):
    assert launcher(f"retries: 1\n{EACH_EPOCH}", after_step=raising(Killed, 3 / 8, 5 / 8, 7 / 8)) == {"finished": 1}
    assert [8 * share for share in launcher.steps] == [1, 2, 3, 3, 4, 5, 5, 6, 7, 7, 8]
    assert final(launcher)["loss"] == undisturbed and launcher.said.count("Trying again (1 of 1)") == 3


def test_retries_are_bounded_and_the_next_launch_goes_on(launcher, undisturbed):
    assert launcher(f"retries: 2\n{EACH_EPOCH}", after_step=raising(OSError("no luck"), *[3 / 8] * 9)) == {"failed": 1}
    assert launcher.steps.count(3 / 8) == 3 and "Failed: order=at-ot-ac-sp seed=1: OSError: no luck" in launcher.said
    assert read_status(launcher.workdir)["cells"][0]["runs"][0]["error"] == "OSError: no luck"
    assert launcher() == {"finished": 1} and launcher.steps[0] == 3 / 8 and final(launcher)["loss"] == undisturbed


def test_a_loss_that_is_no_number_fails_its_run_at_once_with_the_cause(launcher):
    assert launcher(f"axes: {{lr: [1e30, 1e-2]}}\n{EACH_EPOCH}") == {"failed": 1, "finished": 1}
    assert "FloatingPointError: the loss is nan at step" in launcher.said and "Trying again" not in launcher.said
    assert not list(launcher.workdir.glob("store/trainings/*/step-*"))


def flip_a_weight(data):
    middle = len(data) // 2
    return data[:middle] + bytes(byte ^ 0x10 for byte in data[middle : middle + 200]) + data[middle + 200 :]


@pytest.mark.parametrize("damage", [flip_a_weight, lambda data: data[:1000]], ids=["flipped", "cut"])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(launcher, undisturbed, damage):
    text = f"baseline: {{lora: 0}}\nprune: {{rungs: [0.25]}}\n{EACH_EPOCH}"
    with pytest.raises(KeyboardInterrupt):
        launcher(text, after_step=raising(KeyboardInterrupt, 7 / 8))
    assert read_status(launcher.workdir)["state"] == "interrupted"
    (path,) = launcher.workdir.glob("store/trainings/*/step-6.pt")
    path.write_bytes(damage(path.read_bytes()))
    assert launcher(text) == {"finished": 1} and "step-6.pt is damaged" in launcher.said
    assert launcher.steps[0] == 3 / 8 and final(launcher)["loss"] == undisturbed


def test_a_passing_fault_of_the_file_system_costs_no_checkpoint(launcher, monkeypatch):
    real, errors = zipfile.ZipFile.testzip, [OSError(errno.ESTALE, "Stale file handle")]

    def flaky(archive):
        if errors:
            raise errors.pop()
        return real(archive)

    monkeypatch.setattr(zipfile.ZipFile, "testzip", flaky)
    assert launcher(EACH_EPOCH, after_step=raising(Killed, 6 / 8)) == {"finished": 1}
    assert len(launcher.steps) == 8 and not errors


def test_a_run_ends_even_if_no_checkpoint_fits_the_disk(launcher, undisturbed):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        assert launcher(EACH_EPOCH) == {"finished": 1}
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert launcher.said.count("could not be written (File too large)") == 1
    assert final(launcher)["loss"] == undisturbed and not list(launcher.workdir.glob("store/trainings/*/*"))


def test_a_disk_without_room_for_results_stops_the_sweep_and_loses_none(launcher, monkeypatch):
    launcher()

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"the disk is full.*asqp clean"):
        patch.setattr(Store, "add_predictions", full)
        launcher("seeds: [1, 2, 3]")
    status = read_status(launcher.workdir)
    assert (status["state"], status["counts"]["finished"], status["counts"]["pending"]) == ("halted", 1, 2)
    assert launcher("seeds: [1, 2, 3]") == {"finished": 3} and len(launcher.steps) == 8


def test_a_time_budget_saves_the_very_step_and_the_same_command_goes_on(launcher, undisturbed, monkeypatch):
    def pass_an_hour(job, share):
        if share == 2 / 8:
            later = SimpleNamespace(time=lambda: time.time() + 3600)
            for module in (task, stopping):
                patch.setattr(module, "time", later)

    with monkeypatch.context() as patch:
        assert launcher("seeds: [1, 2]", after_step=pass_an_hour, seconds=1800) == {"pending": 2}
    assert read_status(launcher.workdir)["state"] == "stopped" and "Trying again" not in launcher.said
    assert launcher() == {"finished": 1} and launcher.steps[0] == 4 / 8 and final(launcher)["loss"] == undisturbed


def test_checkpoint_minutes_spares_the_checkpoints_of_short_epochs(launcher):
    launcher("checkpoint_minutes: 60", after_step=raising(Killed, 7 / 8))
    assert len(launcher.steps) == 7 + 8


def test_wandb_out_of_reach_leaves_whole_logs_on_disk(launcher, monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{unheard.getsockname()[1]}")
        monkeypatch.setenv("WANDB_API_KEY", "k" * 40)
        monkeypatch.setenv("WANDB_MODE", "online")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(write, "_OPEN_SECONDS", 2)
        assert launcher() == {"finished": 1}
    assert "W&B: going offline" in launcher.said and "k" * 40 not in launcher.said
    assert [log.summary["status"] for log in read_logs(launcher.workdir)[0] if log.kind == "run"] == ["finished"]


def test_wandb_failing_in_the_middle_of_a_log_holds_nothing_up(tmp_path, monkeypatch):
    server, notes = WandbServer(tmp_path), []
    variables = {"WANDB_BASE_URL": server.url, "WANDB_API_KEY": KEY, "WANDB_MODE": "online", "NO_PROXY": "127.0.0.1"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(write, "_FINISH_SECONDS", 2)
    with closing(write.Writer(tmp_path, Wandb(), notes.append)) as writer:
        for key in "ab":
            writer.write_run("run", "group", {"sweep": "s", "key": key}, [], {"status": "finished"}, [])
    server.shutdown()
    assert writer.link == f"{server.url}/lab/asqp" and "going offline (the server stopped answering)" in notes[1]
    assert [log.folder.name.split("-")[0] for log in read_logs(tmp_path)[0]] == ["run", "offline"]


def test_a_log_that_cannot_be_written_is_left_to_the_next_launch(launcher, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(write.Writer, "write_run", full)
        assert launcher() == {"finished": 1} and "could not be written: 1 (No space" in launcher.said
    assert launcher() == {"finished": 1} and not launcher.steps
    assert [log.summary["status"] for log in read_logs(launcher.workdir)[0] if log.kind == "run"] == ["finished"]


def test_a_second_launcher_or_a_clean_up_is_turned_away_and_disturbs_nothing(launcher, undisturbed, tmp_path):
    others = []

    def intrude(job, share):
        if share == 3 / 8:
            others.extend([asqp("sweep", "sweep.yaml", cwd=tmp_path), asqp("clean", cwd=tmp_path)])
            assert read_status(launcher.workdir)["state"] == "running"

    assert launcher(after_step=intrude) == {"finished": 1} and final(launcher)["loss"] == undisturbed
    assert [(done.returncode, "another sweep is running" in done.stderr) for done in others] == [(2, True)] * 2


def short_of_memory(monkeypatch, module, name, most):
    """`module.name(backbone, rows, ...)` fails for more than `most` rows."""
    real, sizes = getattr(module, name), []

    def limited(backbone, rows, *rest):
        sizes.append(len(rows))
        if len(rows) > most or (len(sizes) == 4 and most > 1):  # the second: with gradients already added up
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
        return real(backbone, rows, *rest)

    monkeypatch.setattr(module, name, limited)
    return sizes


def test_out_of_memory_halves_the_micro_batch_and_keeps_the_batch(launcher, monkeypatch):
    launcher("", "dropout=0")
    whole, predictions = final(launcher), next(launcher.workdir.glob("store/runs/*/predictions.json")).read_text()
    shutil.rmtree(launcher.workdir)
    sizes = short_of_memory(monkeypatch, train, "summed_loss", 2)
    short_of_memory(monkeypatch, decode, "_run", 1)
    assert launcher(EACH_EPOCH, "dropout=0", after_step=raising(Killed, 5 / 8)) == {"finished": 1}
    assert sizes[:4] == [6, 3, 2, 2] and set(sizes[4:]) == {1}
    split = final(launcher)
    assert [loss for _, loss in split["loss"]] == pytest.approx([loss for _, loss in whole["loss"]], rel=1e-3)
    assert (split["train_examples"], split["micro_batch"]) == (whole["train_examples"], 1)
    assert next(launcher.workdir.glob("store/runs/*/predictions.json")).read_text() == predictions
    assert launcher.said.count("out of memory at step 1. It goes on with the same batch") == 1


def test_a_run_that_never_fits_fails_with_the_remedy(launcher, monkeypatch):
    short_of_memory(monkeypatch, train, "summed_loss", 0)
    assert launcher("retries: 0") == {"failed": 1}
    assert "even one sentence at a time (CUDA out of memory). Give it more resources" in launcher.said
