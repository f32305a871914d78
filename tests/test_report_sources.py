"""Where a report's logs come from: a folder with other things in it, and a W&B server."""

import os
import shutil
from contextlib import contextmanager

import pytest
from conftest import ROOT, asqp
from simulated import grid, write_log, write_sweep
from wandb_server import KEY, WandbServer

from asqp.errors import InputError
from asqp.report.build import load_results
from asqp.tracking.read import read_logs

OURS = {"sweep": "made-up", "asqp_log": "run", "asqp_format": 1, "logged_at": 9}


@pytest.fixture
def logs(tmp_path):
    cells = grid({}, order=["paraphrase", "dlo", "ilo"])
    pruned = lambda cell: cell["order"] == "ilo"  # noqa: E731
    write_sweep(tmp_path / "logs", cells, lambda _: 0, {"order": "paraphrase"}, pruned, seeds=3, sentences=40, steps=4)
    return tmp_path / "logs"


@contextmanager
def serving(folder):
    with WandbServer(folder) as server:
        yield server
        server.shutdown()


def report(server, *arguments, address="wandb://lab/asqp", key=KEY, cwd=None):
    variables = {"WANDB_BASE_URL": server.url, "WANDB_API_KEY": key, "NO_PROXY": "127.0.0.1", "NETRC": os.devnull}
    return asqp("report", address, *arguments, env=os.environ | variables, cwd=cwd)


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.slow
def test_a_server_gives_the_same_report_as_the_folder(logs, tmp_path):
    write_log(logs, "retried", OURS | {"key": "key-0-0", "logged_at": -1}, {"status": "failed", "error": "no memory"})
    local = asqp("report", logs, "--to", tmp_path / "local")
    (here := tmp_path / "here").mkdir()
    with serving(logs) as server:
        server.add("foreign", {"lr": 1}, {"accuracy": 1})
        server.add("other-job", {}, {}, job_type="eval")
        server.add("crashed", OURS | {"key": "key-0-0"}, {"status": "finished", "test_f1": 99}, state="crashed")
        remote = report(server, "--to", tmp_path / "remote", cwd=here)
    assert (remote.returncode, remote.stdout) == (0, local.stdout) and "95% interval" in remote.stdout
    assert files(tmp_path / "remote") == files(tmp_path / "local")
    assert remote.stderr.splitlines()[:-1] == ["wandb://lab/asqp/crashed is torn or unfinished, and is not counted."]
    assert (server.pages, server.downloads) == (5, ["sweep.json"]) and not list(here.iterdir())


@pytest.mark.slow
def test_a_servers_logs_of_0_1_are_completed_from_their_tables_and_history(tmp_path):
    folder = ROOT / "tests/released/0.1.0/workdir/wandb"
    asqp("report", folder, "--to", tmp_path / "local")
    with serving(folder) as server:
        assert report(server, "--to", tmp_path / "remote").returncode == 0
    assert files(tmp_path / "remote") == files(tmp_path / "local")
    assert {"dev.svg", "probes.svg"} <= {path.name for path in (tmp_path / "remote/figures").iterdir()}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"address": "wandb://lab"}, "Write wandb://ENTITY/PROJECT"),
        ({"key": ""}, "Run `wandb login`"),
        ({"key": KEY[::-1]}, "W&B did not give it"),
        ({"address": "wandb://lab/other"}, "Could not find project other"),
    ],
)
@pytest.mark.slow
def test_what_a_server_refuses_is_bad_input(logs, options, message):
    with serving(logs) as server:
        done = report(server, **options)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr
    assert "Traceback" not in done.stderr and KEY not in done.stderr and KEY[::-1] not in done.stderr


def test_a_plan_that_was_never_uploaded_or_is_refused(logs):
    with serving(logs) as server:
        server.lost = {"plan"}
        assert "no log of 'made-up' has its plan" in report(server).stderr
        server.lost, server.refuse_files = set(), True
        assert "wandb://lab/asqp/plan: W&B did not give it" in report(server).stderr


def test_whatever_else_a_folder_holds_is_named_or_passed_over(logs):
    before = load_results(logs).runs
    write_log(logs, "foreign", {"lr": 1}, {"status": "finished"})
    write_log(logs, "no-status", OURS | {"key": "key-0-0"}, {})
    write_log(logs, "no-key", OURS, {"status": "finished"})
    (write_log(logs, "bad-plan", OURS | {"asqp_log": "sweep"}, {}) / "sweep.json").write_text("[1]")
    (logs / "run-empty.wandb").touch()
    (logs / "run-text.wandb").write_text("not a log")
    (logs / "run-folder.wandb").mkdir()
    (logs / "run-dangling.wandb").symlink_to(logs / "run-gone.wandb")
    shutil.copytree(logs / "offline-run-plan", logs / "copy")
    notes = []
    assert load_results(logs, note=notes.append).runs.equals(before)
    named = {note.partition(".wandb")[0].rpartition("/run-")[2] for note in notes}
    assert named == {"no-status", "no-key", "bad-plan", "empty", "text", "folder", "gone"}


def test_a_log_cut_anywhere_is_torn(logs, tmp_path):
    data = next(read_logs(logs)[0][0].folder.glob("*.wandb")).read_bytes()
    (path := tmp_path / "cut/run-x.wandb").parent.mkdir()
    for length in range(0, len(data), 97):
        path.write_bytes(data[:length])
        assert read_logs(path.parent) == ([], [path])


def test_an_ended_run_without_a_log_is_reported(logs):
    shutil.rmtree(read_logs(logs)[0][0].folder)
    notes = []
    assert load_results(logs, note=notes.append).runs["status"].to_list().count("pending") == 1
    assert "shown as pending: 1" in notes[0]


def test_a_later_format_is_refused(logs):
    write_log(logs, "later", {"asqp_log": "run", "asqp_format": 99}, {})
    with pytest.raises(InputError, match="Upgrade asqp"):
        load_results(logs)
