"""Every command shows the same sweep as it was last launched, or says why it cannot."""

import os
import shutil
import subprocess
import sys

from conftest import run

from asqp.export.choose import choose
from asqp.monitor.status import read_status
from asqp.report.build import load_results
from asqp.report.sources import is_superseded
from asqp.tracking.read import read_logs


def test_status_report_and_export_agree_on_the_latest_sweep(launcher, tmp_path):
    for name in ("one", "two", "one"):
        launcher(f"name: {name}", "epochs=1")
    os.utime(launcher.workdir / "sweeps/two/status.json")  # as a copy of the work directory may leave it
    assert read_status(launcher.workdir)["name"] == choose(launcher.workdir).sweep == "one"
    assert load_results(shutil.copytree(launcher.workdir / "wandb", tmp_path / "logs")).sweep["name"] == "one"
    shutil.rmtree([log for log in read_logs(launcher.workdir / "wandb")[0] if log.kind == "sweep"][-1].folder)
    assert run("report", launcher.workdir, "--where", "lr=1e-2").stdout.startswith("F1: one")


def test_a_torn_newest_log_does_not_pass_for_the_launch_before(launcher):
    wide = "axes: {beams: [1, 2]}", "epochs=1"

    def tear():
        newest = [log for log in read_logs(launcher.workdir / "wandb")[0] if log.kind == "sweep"][-1]
        for path in newest.folder.glob("*.wandb"):
            path.write_bytes(path.read_bytes()[:7])
        return newest.folder / "files/sweep.json"

    launcher(*wide)
    launcher(*wide, "beams=2")
    plan = tear()
    assert load_results(launcher.workdir).runs["beams"].to_list() == [2]
    plan.write_text("{")
    assert run("report", launcher.workdir).stdout.count("These figures are from an earlier launch") >= 1
    assert not (launcher.workdir / "sweeps/test/report").exists()
    launcher(*wide)
    results = load_results(launcher.workdir)
    assert launcher.steps == [] and results.runs["beams"].to_list() == [1, 2] and not is_superseded(results)


def test_the_report_is_written_though_nobody_reads_the_output(launcher):
    launcher("", "epochs=1")
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "asqp", "sweep", "sweep.yaml", "--set", "epochs=1"]
    subprocess.run(command, stdout=writing, stderr=writing, cwd=launcher.workdir.parent, timeout=200)
    os.close(writing)
    assert "finished" in (launcher.workdir / "sweeps/test/report/results.csv").read_text()
