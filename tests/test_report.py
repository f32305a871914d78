import csv
import io
import shutil
import subprocess
import sys

import pytest

from asqp.config.settings import Settings
from asqp.config.spec import Wandb
from asqp.errors import InputError
from asqp.report.build import load_results
from asqp.report.formats import as_csv, as_latex, as_markdown, as_text
from asqp.report.tables import f1_table, robustness_table
from asqp.store import open_store
from asqp.tracking.read import read_logs
from asqp.tracking.write import Writer, choose_mode

NASTY = "=<b>a|b</b> _50%_ & \\x\x1b[2J"


def scores(test, adv, dev):
    names = ("test_f1", "test_precision", "test_recall", "standard_f1")
    rest = {"adv_f1": adv, "gap": test - adv, "dev_f1": dev, "adv_coverage": 80, "updates": 10}
    return {"status": "finished", **dict.fromkeys(names, test), **rest}


CELLS = [
    ({"order": "paraphrase"}, [scores(30, 20, 50), scores(34, 28, 50)]),
    ({"order": "dlo"}, [{"status": "failed", "error": NASTY}, scores(39, 39, 40)]),
    ({"order": "ilo"}, [{"status": "pruned", "share": 0.5, "dev_f1": 3}] * 2),
    ({"order": "gas", "dataset": NASTY}, [scores(0, 0, 0), {"status": "pending"}]),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Real W&B files. The sweep's log is the one from its start, as after a killed launcher."""
    folder = tmp_path_factory.mktemp("logs")
    writer = Writer(folder, Wandb(), print)
    cells = [
        {
            "settings": Settings(order=values["order"], eval_limit=80).effective() | values,
            "baseline": index == 0,
            "runs": [{"seed": seed, "key": f"{index}-{seed}", "status": "pending"} for seed in (0, 1)],
            "decisions": [],
        }
        for index, (values, _) in enumerate(CELLS)
    ]
    writer.write_sweep({"sweep": "s"}, {}, {"name": "s", "profile": "cpu", "stand_ins": {}, "cells": cells})
    history = [{"step": step, "loss": 1 / step} for step in range(1, 1001)]
    writer.write_run(
        "retried", "g", {"key": "0-0", "sweep": "s"}, history, {"status": "failed", "error": "x" * 70_000}, []
    )
    for index, (_, summaries) in enumerate(CELLS):
        for seed, summary in enumerate(summaries):
            if summary["status"] != "pending":
                writer.write_run("n", "g", {"key": f"{index}-{seed}", "sweep": "s"}, [], summary, [])
    writer.close()
    return folder


def test_records_that_span_blocks_are_read(folder):
    log = read_logs(folder, history=True)[0][1]
    assert [point["loss"] for point in log.history] == [1 / step for step in range(1, 1001)]
    assert log.summary["error"] == "x" * 70_000


@pytest.mark.parametrize(
    "damage", [lambda data: data[:7], lambda data: data[:-30], lambda data: data.replace(b"x", b"y")]
)
def test_a_damaged_log_is_torn(folder, tmp_path, damage):
    source = next(read_logs(folder)[0][1].folder.glob("*.wandb"))
    (tmp_path / source.name).write_bytes(damage(source.read_bytes()))
    assert read_logs(tmp_path) == ([], [tmp_path / source.name])


def test_only_finished_runs_are_averaged_and_differences_pair_seeds(folder):
    table = f1_table(load_results(folder))
    assert table.header == ["dataset", "order", "seeds", "dev F1", "precision", "recall", "test F1", "vs baseline"]
    assert [(row[2], *row[-2:]) for row in table.rows] == [
        ("2", "32.00 ± 2.83", "baseline"),
        ("1, 1 failed", "39.00", "+5.00"),
        ("pruned at 50%", "", ""),
        ("1, 1 pending", "0.00", ""),
    ]
    assert "Best by dev F1: dataset=rest15 order=paraphrase, with test F1 32.00." in table.notes


def test_the_gap_and_what_a_reader_must_know_of_it(folder):
    table = robustness_table(load_results(folder))
    assert table.rows[0][3:] == ["32.00 ± 2.83", "24.00 ± 5.66", "8.00 ± 2.83", "25.0%"]
    assert table.rows[3][-1] == ""
    for words in ("profile cpu", "at most 80", "rule-written", "covers 80%"):
        assert words in as_text(table)


def test_users_text_stays_text(folder):
    results = load_results(folder)
    table = f1_table(results)
    assert "\x1b" not in as_text(table) + as_markdown(table) + as_latex(table)
    assert r"=\<b\>a\|b\</b\> \_50%\_ \& \\x" in as_markdown(table)
    assert r"a\textbar{}b\textless{}/b\textgreater{} \_50\%\_ \& \textbackslash{}x" in as_latex(table)
    rows = list(csv.DictReader(io.StringIO(as_csv(results.runs))))
    assert rows[2]["error"] == rows[-1]["dataset"] == "'" + NASTY


def test_a_wrong_source_or_name_is_bad_input(folder, tmp_path):
    with pytest.raises(InputError, match="no W&B log of a sweep"):
        load_results(tmp_path)
    with pytest.raises(InputError, match=r"no sweep 't' is logged\. Use s"):
        load_results(folder, "t")


def test_wandb_is_online_only_for_a_user_who_has_logged_in(tmp_path, monkeypatch):
    monkeypatch.delenv("WANDB_MODE")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert choose_mode(None) == ("offline", None)
    assert choose_mode("online")[0] == "offline" and "wandb login" in choose_mode("online")[1]
    for host in ("api.forge.coreweave.com", "api.wandb.ai"):
        (tmp_path / "netrc").write_text(f"machine {host} login user password made-up")
        assert choose_mode(None)[0] == "online" and choose_mode("offline")[0] == "offline"
    monkeypatch.setenv("WANDB_MODE", "disabled")
    assert choose_mode("online")[0] == "offline"


def test_the_command_wandb_offline_is_heeded(tmp_path, monkeypatch):
    monkeypatch.delenv("WANDB_MODE")
    monkeypatch.setenv("WANDB_API_KEY", "made-up")
    monkeypatch.setenv("WANDB_CONFIG_DIR", str(tmp_path / "config"))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.chdir(tmp_path)
    assert choose_mode(None)[0] == "online"
    subprocess.run([sys.executable, "-m", "wandb", "offline"], check=True, capture_output=True)
    assert choose_mode(None) == ("offline", None)


def test_a_work_directory_inside_another_is_not_part_of_it(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "inner", symlinks=True)
    assert load_results(tmp_path).sweep["name"] == "s"
    with open_store(tmp_path).locked(), pytest.raises(InputError, match="no W&B log"):
        load_results(tmp_path)
