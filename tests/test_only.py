"""`sweep --only` and `export --where`."""

import json
from pathlib import Path

from conftest import report_rows, run

import asqp

SWEEP = """base: {dataset: sample, method: lexicon, attack: none}
axes: {fraction: [0.5, 1], lexicon.min_count: [1, 3, 50]}
prune: {rungs: [0.5], keep: 0.3}"""


def statuses():
    return "".join(row["status"][:2] + " " for row in report_rows("results")).split()


def test_a_part_runs_and_the_sweep_stays_whole(lexicon_sweep):
    planned = json.loads(lexicon_sweep(SWEEP, "--only", "fraction=1", "--dry-run", "--json").stdout)
    assert (planned["runs"], planned["to_run"]) == (6, 3)
    assert "--only has left out: 3" in lexicon_sweep(SWEEP, "--only", "fraction=1").stderr
    assert statuses() == ["pe", "pe", "pe", "fi", "pr", "pr"]  # a whole stratum is pruned as ever
    lexicon_sweep(SWEEP, "--only", "fraction=0.5", "--only", "lexicon.min_count=3")
    assert statuses() == ["pe", "fi", "pe", "fi", "pr", "pr"]  # a cell does not wait for rivals that are not coming
    assert "2 to run" in lexicon_sweep(SWEEP).stderr
    in_parts = report_rows("decisions")
    Path("runs").rename("in parts")
    lexicon_sweep(SWEEP)
    assert report_rows("decisions") == in_parts


def test_a_twin_does_not_wait_for_its_augmented_cell(lexicon_sweep):
    text = SWEEP.replace("fraction: [0.5, 1]", "augment: [none, hard]").replace("attack: none", "teacher: 'api:nobody'")
    assert "Rewrites:" in lexicon_sweep(text, "--dry-run").stdout
    rows = asqp.run("sweep.yaml", only={"augment": "none"}, executor="process")
    assert rows["status"].to_list() == ["finished"] * 3 + ["pending"] * 3  # and the teacher was not asked


def test_a_bad_condition_is_named(lexicon_sweep):
    assert "no cell has fraction '0.25'. Use 0.5, 1" in lexicon_sweep(SWEEP, "--only", "fraction=0.25", status=2).stderr
    assert "Did you mean 'fraction'" in lexicon_sweep(SWEEP, "--only", "fracton=1", status=2).stderr


def test_export_chooses_among_cells_and_its_remedy_works(lexicon_sweep):
    def exported(*conditions):
        done = run(
            "export", "--to", name := f"model{len(list(Path().iterdir()))}", *(f"--where={c}" for c in conditions)
        )
        settings = done.exit_code == 0 and json.loads(Path(name, "asqp.json").read_text())["settings"]
        return (settings["fraction"], settings["lexicon.min_count"]) if settings else done.stderr

    lexicon_sweep(SWEEP)
    assert (exported(), exported("fraction=0.5")) == ((1, 1), (0.5, 1))
    assert "with --no-prune" in exported("lexicon.min_count=3,50")
    lexicon_sweep(SWEEP, "--no-prune")
    assert "again with --only lexicon.min_count=3,50, which trains" in exported("lexicon.min_count=3,50")
    lexicon_sweep(SWEEP, "--only", "lexicon.min_count=3,50")
    rare = [row for row in report_rows("results") if row["lexicon.min_count"] != "1"]
    best = max(rare, key=lambda row: float(row["dev_f1"]))
    assert (exported("lexicon.min_count=3,50"), exported()) == ((float(best["fraction"]), 3), (1, 1))


def test_conditions_and_labels_go_by_what_a_search_chose(lexicon_sweep):
    text = (
        "base: {dataset: sample, method: lexicon, attack: none, lexicon.min_count: 50}\naxes: {fraction: [0.5, 1]}\n"
        "search: {trials: 2, ranges: {lexicon.min_count: [1, 50]}}\n"
        "labels: [{when: {lexicon.min_count: 50}, name: Fifty}, {when: {lexicon.min_count: 1}, name: One}]"
    )
    said = lexicon_sweep(text, "--only", "lexicon.min_count=1", "--only", "fraction=1").stderr
    assert [(row["label"], row["status"]) for row in report_rows("results")] == [
        ("One", "pending"),
        ("One", "finished"),
    ]
    assert "no cell gets" not in said and "leave out --only" in run("status").stdout
    assert run("report", "--table", "compute").stdout.splitlines()[5].split()[:2] == ["search", "4"]
