"""The report's page and the dashboard as their readers meet them, in one Chromium."""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from conftest import program, run
from playwright.sync_api import expect, sync_playwright
from simulated import grid, write_log, write_sweep
from test_monitor import get, started

from asqp.launcher.status_file import RunningTask, StatusFile
from asqp.monitor.server import open_server
from asqp.monitor.status import read_status
from asqp.report.build import all_tables, load_results, write_report
from asqp.report.decisions import explain_pruning
from asqp.report.layout import where
from asqp.report.page import page as report_page
from asqp.scheduling.schedule import Schedule
from asqp.scheduling.stages import Stages
from asqp.store import open_store
from asqp.store.store import Record

pytestmark = pytest.mark.slow

RELEASED = Path(__file__).parent / "released/0.4.0/workdir"
STRATA = """
base: {dataset: sample, order: dlo, attack: none}
axes: {fraction: [0.1, 0.2], top_k: [1, 2, 3, 4]}
seeds: [1]
baseline: {top_k: 1}
prune: {rungs: [0.5], keep: 0.3, never: [{fraction: 0.1, top_k: 4}]}
"""
#: At the rung, in the order of the cells of `STRATA`. The second stratum's cut-off is a protected cell's score.
SCORES = [3.5, 6.87, 7.25, 1.5, 16.2, 14.65, 19.0, 12.0]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=program("chromium", "chromium-browser", "google-chrome"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )


@pytest.fixture
def page(browser):
    expect.set_options(timeout=30_000)
    errors = []
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        page = context.new_page()
        page.on("pageerror", errors.append)
        yield page
    assert errors == []


@pytest.fixture
def serve():
    """Gives the address of a dashboard of a work directory."""
    with ExitStack() as stack:

        def start(workdir):
            server = stack.enter_context(open_server(workdir, port=0))
            threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
            stack.callback(server.shutdown)
            return server.url

        yield start


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """A work directory with the report of a made-up sweep, whose rows take four settings to name."""
    workdir = tmp_path_factory.mktemp("reported")
    cells = grid({"order": "dlo"}, dataset=["rest15", "rest16"], top_k=[1, 3], lr=[1e-4, 3e-4], epochs=[10, 20])
    baseline = {"top_k": 1, "lr": 1e-4, "epochs": 10}
    write_sweep(workdir / "wandb", cells, lambda cell: cell["top_k"] / 5, baseline, seeds=2, sentences=60, steps=4)
    results = load_results(workdir)
    write_report(results, folder := workdir / "sweeps/made-up/report")
    return SimpleNamespace(workdir=workdir, folder=folder, results=results)


@pytest.fixture
def released(tmp_path):
    """The work directory of 0.4.0, with a status in that release's form: it does not state the pruning rule."""
    workdir = shutil.copytree(RELEASED, tmp_path / "runs")
    (folder := workdir / "sweeps/stored").mkdir(parents=True, exist_ok=True)
    status = read_status(workdir)
    kept = status.keys() - {"prune", "counts", "waiting", "progress", "sweeps"}
    (folder / "status.json").write_text(json.dumps({name: status[name] for name in kept}))
    return workdir


def board_of(plan, workdir, records=(), prune=True):
    """The status of a launch in this process. `records` are those of the first runs."""
    found = {run.key: Record() for run in plan.runs} | dict(zip((run.key for run in plan.runs), records, strict=False))
    board = StatusFile(workdir / "sweeps" / plan.spec.name, Schedule(plan, found, prune))
    board.activity = "training"
    board.write()
    return board


def log_plan(workdir, name="test"):
    """The sweep's W&B log, which has what its status has."""
    status = json.loads((workdir / f"sweeps/{name}/status.json").read_text())
    config = {"sweep": name, "asqp_log": "sweep", "asqp_format": 1, "logged_at": time.time()}
    (write_log(workdir / "wandb", name, config, {}) / "sweep.json").write_text(json.dumps(status | {"stand_ins": {}}))


def downloaded(page, link):
    with page.expect_download() as event:
        link.click()
    return event.value.suggested_filename, event.value.path().read_bytes()


def updated(page, board, activity):
    board.activity = activity
    board.write()
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")  # as on coming back to the tab
    expect(page.locator("#state")).to_contain_text(activity)


def cells_of(table):
    return table.locator("tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(c => c.innerText.trim()))"
    )


@pytest.mark.parametrize("place", ["mailed", "report", "report/"])
def test_tables_and_figures_can_be_downloaded(page, report, serve, tmp_path, place):
    mailed = shutil.copy(report.folder / "index.html", tmp_path / "mailed.html")
    page.goto(mailed.as_uri() if place == "mailed" else serve(report.workdir) + place)
    for part, path in [("#table-f1", "f1.tex"), ("#figures", "figures/top_k.pdf"), ("body", "results.csv")]:
        file = report.folder / path
        link = page.locator(part).get_by_role("link", name=file.name).first
        assert downloaded(page, link) == (file.name, file.read_bytes())


def test_every_table_and_figure_has_its_links(page, report):
    page.goto((report.folder / "index.html").as_uri())
    assert page.locator("table").count() == page.locator(".table").count() > 6
    for table in page.locator(".table[id]").all():
        name = table.get_attribute("id").removeprefix("table-")
        assert table.locator("a:visible").all_inner_texts() == [f"{name}.tex", f"{name}.md", f"{name}.csv"]
    linked = page.locator("figure a").all_inner_texts()
    assert sorted(linked) == sorted(path.name for path in report.folder.glob("figures/*"))


def test_a_file_longer_than_an_address_may_be_is_downloaded_whole(page, report, tmp_path):
    large, tables = b"0.123456,rest15\n" * 150_000, {name: make(report.results) for name, make in all_tables().items()}
    (path := tmp_path / "mailed.html").write_text(report_page(report.results, tables, {}, {}, {"results.csv": large}))
    page.goto(path.as_uri())
    assert downloaded(page, page.get_by_role("link", name="results.csv").first) == ("results.csv", large)


def test_the_finding_gives_the_winners_gap(page, report):
    page.goto((report.folder / "index.html").as_uri())
    runs = report.results.runs.filter(dataset="rest15")
    means = (
        runs.select("cell", "dev_f1", "standard_f1", "adv_f1", "gap")
        .group_by("cell")
        .mean()
        .sort("dev_f1")
        .rows(named=True)
    )
    best, baseline = means[-1], next(row for row in means if row["cell"] == 0)
    text = page.locator(".finding").first.inner_text()
    assert f"robustness gap is {best['gap']:.2f} ± " in text and f"baseline's gap is {baseline['gap']:.2f}" in text
    assert f"from {best['standard_f1']:.2f} to {best['adv_f1']:.2f}" in text


def test_both_pages_explain_pruning_alike(page, plan_of, serve, tmp_path):
    board_of(plan_of(STRATA), tmp_path, [Record({0.5: score}) for score in SCORES])
    log_plan(tmp_path)
    write_report(results := load_results(tmp_path), tmp_path / "sweeps/test/report")
    url, shown = serve(tmp_path), []
    for address in (url, url + "report/"):
        page.goto(address)
        shown.append((page.inner_text("#rule"), cells_of(page.locator("details", has_text="Pruning decisions"))))
    assert shown[0] == shown[1]
    rule, rows = shown[0]
    assert "At 50% of training" in rule and "The best 30%, rounded up" in rule
    assert "the same dataset, fraction, backbone and augment. This sweep has 2." in rule
    assert "top_k=1 (baseline); fraction=0.1 top_k=4 (prune.never); fraction=0.2 top_k=1 (baseline)" in rule
    assert "top_k=2 was pruned with 14.65, below the cut-off of 16.20 among fraction=0.2" in rule
    assert ["fraction=0.1", "top_k=2", "50%", "goes on, by rank", "6.87", "6.87"] in rows
    assert ["fraction=0.1", "top_k=4", "50%", "goes on, protected", "1.50", "6.87"] in rows
    assert ["fraction=0.2", "top_k=2", "50%", "pruned", "14.65", "16.20"] in rows

    part = where(results, ["fraction=0.2", "top_k=2"])
    assert explain_pruning(part.sweep, set(part.runs["cell"])).decisions.rows == rows[4:]


def test_a_status_of_an_earlier_release_takes_its_rule_from_the_logs(page, serve, released):
    workdir = released
    page.goto(serve(workdir))
    assert "At 75% of training" in page.inner_text("#rule") and "best 50%" in page.inner_text("#rule")
    assert ["augment=none", "lr=1e-06", "75%", "pruned", "0.00", "18.18"] in cells_of(page.locator("#decisions"))
    shutil.rmtree(workdir / "wandb")
    page.goto(serve(workdir))
    assert "best 50%" not in page.inner_text("#rule")
    assert ["augment=none", "lr=1e-06", "75%", "pruned", "0.00", ""] in cells_of(page.locator("#decisions"))
    expect(page.locator("#unread")).to_contain_text("no W&B log")


@pytest.mark.parametrize("seed", range(4))
def test_a_cut_off_divides_as_the_pruner_did_and_never_changes(plan_of, tmp_path, seed):
    """With brackets, twins, ties, protected cells and failures, and with runs that end in any order."""
    plan = plan_of("""
axes: {lr: [1e-3, 2e-3, 3e-3, 4e-3], epochs: [1, 2, 3], augment: [none, hard]}
seeds: [1]
baseline: {lr: 1e-3, epochs: 1}
prune: {rungs: [0.25, 0.5], keep: 0.4, bracket: 7}
""")
    board, chance, seen, out = board_of(plan, tmp_path), random.Random(seed), {}, []
    while out := out + list(iter(board.schedule.take, None)):
        segment = out.pop(chance.randrange(len(out)))
        old = board.schedule.records[key := segment.runs[0].key].scores
        scores = {rung: chance.randrange(12) / 2 for rung in (0.25, 0.5) if rung <= segment.stop} | old
        record = (
            Record(old, error="it broke")
            if chance.random() < 0.08
            else Record(scores, 1.0 if segment.stop == 1 else None)
        )
        board.schedule.complete(segment, {key: record})
        board.write()
        rulings = explain_pruning(read_status(tmp_path)).decisions.frame.rows(named=True)
        for ruling in (ruling for ruling in rulings if ruling["cut_off"] is not None):
            assert seen.setdefault((ruling["stratum"], ruling["rung"]), ruling["cut_off"]) == ruling["cut_off"]
    assert len(seen) == 8 and any(not ruling["kept"] for ruling in rulings)
    for ruling in (
        ruling for ruling in rulings if ruling["reason"] in ("rank", "twin") and ruling["dev_f1"] is not None
    ):
        assert (ruling["dev_f1"] >= ruling["cut_off"]) == (ruling["kept"] and ruling["reason"] == "rank")


def test_a_suspended_dashboard_is_noticed_and_the_page_recovers(page, plan_of, tmp_path):
    board = board_of(plan_of(STRATA), tmp_path)
    with started("dashboard", ".", "--port=0", cwd=tmp_path) as dashboard:
        page.goto(dashboard.stdout.readline().strip())
        dashboard.send_signal(signal.SIGSTOP)
        try:
            expect(page.locator("#lost")).to_be_visible()
            assert any(character.isdigit() for character in page.inner_text("#lost time"))
        finally:
            dashboard.send_signal(signal.SIGCONT)
        expect(page.locator("#lost")).to_be_hidden()
        board.activity = "going on"
        board.write()
        expect(page.locator("#state")).to_contain_text("going on")


def test_a_silent_launcher_is_noticed(page, plan_of, serve, tmp_path):
    board_of(plan_of(STRATA), tmp_path)
    page.goto(serve(tmp_path))
    assert "silent" not in page.inner_text("#state")
    os.utime(tmp_path / "sweeps/test/status.json", (0, time.time() - 300))
    page.reload()
    assert "the launcher has been silent for 5 min" in page.inner_text("#state")
    assert "the launcher has been silent for 5 min" in run("status", tmp_path).stdout


def test_updates_keep_focus_and_selection(page, plan_of, serve, tmp_path):
    plan = plan_of(STRATA)
    board = board_of(plan, tmp_path, [Record()] * 4 + [Record({0.5: score}) for score in SCORES[4:]])
    board.note("the first note")
    board.write()
    page.goto(url := serve(tmp_path))
    page.click("#notes summary")
    select = """([selector, words]) => {
        const text = [...document.querySelectorAll(selector)].find(e => e.firstChild.data?.includes(words)).firstChild;
        const start = text.data.indexOf(words);
        getSelection().setBaseAndExtent(text, start, text, start + words.length);
    }"""
    cases = [
        ("#notes summary", "#notes p", "first note"),
        ("#decisions .scroll", "#decisions td", "14.65"),
        ("#links a", "#state", "launched"),
    ]
    for step, (focused, selected, words) in enumerate(cases):
        page.focus(focused)
        page.evaluate(select, [selected, words])
        element = page.evaluate_handle("document.activeElement")
        # A note comes in above the first one, and then the first stratum's rows above the second's.
        board.note(f"note {step}")
        if step == 1:
            board.schedule = Schedule(plan, {r.key: Record({0.5: s}) for r, s in zip(plan.runs, SCORES, strict=True)})
        board.seconds_left = 600 * (step + 1)
        updated(page, board, f"step{step} of " + "many " * step + "more")
        assert page.evaluate("getSelection().toString()") == words
        assert element.evaluate(
            "(element, selector) => element === document.activeElement && element.matches(selector)", focused
        )

    fresh = page.context.new_page()
    fresh.goto(url)
    fresh.click("#notes summary")
    for part in ("#counts", "#cells", "#curves", "#decisions", "#notes"):
        assert page.inner_html(part) == fresh.inner_html(part)
    assert "about 30 min left" in page.inner_text("#state")


def test_a_second_sweep_is_announced_and_the_first_stays(page, plan_of, serve, tmp_path):
    first = board_of(plan_of(STRATA + "name: first"), tmp_path)
    (report := tmp_path / "sweeps/first/report").mkdir()
    (report / "index.html").write_text("the first report")
    page.goto(url := serve(tmp_path))
    assert page.locator("#later, #sweeps").count() == 0
    studies = json.loads(get(url, "/api/studies")[1])["study_summaries"]

    board_of(plan_of("name: second\naxes: {lr: [1e-3, 2e-3]}"), tmp_path)
    updated(page, first, "still here")
    assert page.inner_text("h1").startswith("first") and "later sweep" in page.inner_text("#later")
    with page.expect_popup() as popup:
        page.get_by_role("link", name="Report").click()
    expect(popup.value.locator("body")).to_have_text("the first report")
    page.click("#later a")
    expect(page.locator("h1")).to_contain_text("second")
    assert page.locator("#later").count() == 0 and page.locator("#sweeps a").all_inner_texts() == ["first"]

    page.goto(url + "report/")
    assert page.url == url + "report/?sweep=first" and page.inner_text("body") == "the first report"
    # Neither a program nor a reader who names a sweep is given another's results.
    for path in ("/report/results.csv", "/report/?sweep=second"):
        code, text = get(url, path)
        assert code == 404 and "second has no report yet" in text and "?sweep=first" in text
    assert get(url, "/report/?sweep=../sweeps/first")[0] == 404
    assert [json.loads(get(url, f"/status.json{query}")[1])["name"] for query in ("", "?sweep=first")] == [
        "second",
        "first",
    ]
    names = [study["study_name"] for study in json.loads(get(url, "/api/studies")[1])["study_summaries"]]
    assert names == [*(f"{study['study_name']} (sweep first)" for study in studies), "cells: all cells (sweep second)"]


def test_waiting_and_running_runs_are_told_from_pending_ones(page, plan_of, serve, tmp_path):
    plan = plan_of("axes: {lr: [1e-3, 2e-3]}\nseeds: [1, 2]\nprune: {rungs: [0.5]}")
    board = board_of(plan, tmp_path, [Record({0.5: 10.0}), Record({0.5: 12.0})])
    log_plan(tmp_path)
    board.underway[plan.runs[2].training_key] = RunningTask(0.2, "here")
    board.write()
    page.goto(serve(tmp_path))
    counts = "4 runs: 1 running, 2 waiting at a rung, 1 pending"
    assert (
        counts in page.inner_text("#counts") and page.get_by_role("progressbar").get_attribute("aria-valuenow") == "30"
    )
    widths = {state: page.locator(f".bar .{state}").bounding_box()["width"] for state in ("waiting", "pending")}
    assert widths["waiting"] == pytest.approx(2 * widths["pending"], abs=1)
    seeds = page.locator(".tile .seed")
    assert [seed.get_attribute("title") for seed in seeds.all()] == [
        "seed 1: waiting at 50%",
        "seed 2: waiting at 50%",
        "seed 1: running at 20%",
        "seed 2: pending",
    ]
    assert len(set(seeds.evaluate_all("seeds => seeds.map(seed => getComputedStyle(seed).background)"))) == 3
    table = page.locator("#tables table").first
    expect(table).to_be_visible()
    assert [row[1] for row in cells_of(table)] == ["2 waiting at a rung", "1 running, 1 pending"]

    text = run("status", tmp_path).stdout
    assert counts in text and "Waiting at a rung:\n   50%  lr=0.001 seed=1" in text
    found = json.loads(run("status", tmp_path, "--json").stdout)
    assert found["counts"] == {"runs": 4, "finished": 0, "pruned": 0, "failed": 0, "running": 1, "pending": 3}
    assert (found["format"], found["waiting"], found["progress"]) == (1, 2, 0.3)
    assert [(each["status"], each["waiting_at"]) for each in found["cells"][0]["runs"]] == [("pending", 0.5)] * 2

    board_of(plan, tmp_path, [Record({0.5: 10.0})], prune=False)
    assert read_status(tmp_path)["waiting"] == 0


def test_a_searchs_trials_are_shown_running_and_have_cut_offs(page, plan_of, serve, tmp_path):
    plan = plan_of("search: {ranges: {lr: {low: 1e-4, high: 1e-2}}, trials: 6, parallel: 3}\nseeds: [1]")
    stages = Stages(plan, open_store(tmp_path), True, write=False)
    board, search = StatusFile(tmp_path / "sweeps/test", stages.cells, stages.search), stages.search
    for segment, score in zip(list(iter(search.take, None)), (5.0, 9.0, 7.0), strict=True):
        search.complete(segment, {segment.runs[0].key: Record({0.5: score})})
    board.underway[search.take().training_key] = RunningTask(0.8, "here")
    board.write()
    log_plan(tmp_path)
    page.goto(serve(tmp_path))
    counts = "1 running, 2 waiting at a rung, 3 pending"
    assert f"6 trials: {counts}" in page.inner_text("#counts") and counts in run("status", tmp_path).stdout
    assert page.get_by_role("progressbar", name="trials").get_attribute("aria-valuenow") == "30"
    expect(page.locator("#tables details", has_text="Search")).to_contain_text(counts)
    assert "best 50% of its own wave" in page.inner_text("#rule")
    assert [row[3:] for row in cells_of(page.locator("#decisions"))] == [
        ["goes on, protected", "5.00", "7.00"],
        ["goes on, by rank", "9.00", "7.00"],
        ["goes on, by rank", "7.00", "7.00"],
    ]


@pytest.mark.parametrize("width", [390, 800])
def test_a_rows_name_stays_beside_its_scores(page, report, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((report.folder / "index.html").as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    scrolled = page.locator(".scroll:has(table)").evaluate_all("""boxes => boxes.map(box => {
        box.scrollLeft = box.scrollWidth;
        const row = box.querySelector("tbody tr:last-child"), edges = element => element.getBoundingClientRect();
        const [frame, name, last] = [box, row.firstElementChild, row.lastElementChild].map(edges);
        const heads = [...box.querySelectorAll("thead tr")].map(head => edges(head.lastElementChild).right);
        return {
            moved: box.scrollLeft > 0,
            seen: name.left >= frame.left - 1 && name.right <= last.left + 1 && last.right <= frame.right + 1,
            aligned: heads.every(right => Math.abs(right - last.right) < 1),
            name: row.firstElementChild.innerText.split(/\\s+/).join(" "),
        };
    })""")
    assert all(table["seen"] and table["aligned"] for table in scrolled)
    assert scrolled[0]["moved"] and scrolled[0]["name"] == "rest16 top_k 3, epochs 20, lr 0.0003"
    page.set_viewport_size({"width": 1400, "height": 800})
    assert cells_of(page.locator("#table-f1"))[-1][:4] == ["rest16", "3", "20", "0.0003"]


def test_optunas_page_gives_each_trial_its_time(page, serve, released):
    workdir = released
    results = load_results(workdir)
    logs, url = results.logs | results.pruned, serve(workdir)
    cells = [cell for cell in read_status(workdir)["cells"] if cell["stratum"] == 0]
    for number, cell in enumerate(cells):
        summary = logs[cell["runs"][0]["key"]].summary
        page.goto(f"{url}dashboard/studies/0/trials?numbers={number}")
        shown = page.get_by_text("Duration").locator("xpath=ancestor::div[2]").last
        expect(shown).to_be_visible()
        milliseconds = 1000 * (summary["train_seconds"] + summary["eval_seconds"])
        assert float(shown.inner_text().split()[-1]) == pytest.approx(milliseconds, abs=2) and milliseconds > 1000
    shutil.rmtree(workdir / "wandb")
    trials = json.loads(get(serve(workdir), "/api/studies/0")[1])["trials"]
    assert len(trials) == 2 and not any("datetime_complete" in trial for trial in trials)


def test_a_curve_grows_while_its_run_trains(page, serve, tiny_t5, tiny_data, tmp_path):
    base = f"dataset: {tiny_data}, backbone: {tiny_t5}, recipe: fast, epochs: 3000, batch_size: 6, attack: none"
    (file := tmp_path / "sweep.yaml").write_text(
        f"name: live\nbase: {{{base}}}\nseeds: [1]\ndev_every: 20\nresources: {{cpu: 1}}"
    )
    (workdir := tmp_path / "runs").mkdir()
    command = [sys.executable, "-m", "asqp", "sweep", str(file), "--workdir", str(workdir)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as launcher:
        try:
            page.goto(serve(workdir))
            chart, count = page.locator("#live figure"), "document.querySelector('#live polyline').points.length"
            expect(chart).to_contain_text(re.compile(r"loss \d.*updates/s.*of training left"), timeout=120_000)
            first, deadline = page.evaluate(count), time.monotonic() + 120
            while page.evaluate(count) <= first:
                assert time.monotonic() < deadline
                page.wait_for_timeout(200)
            expect(chart.locator("circle").first).to_be_visible()
            assert launcher.poll() is None
        finally:
            launcher.terminate()
    expect(chart).to_have_count(0)
