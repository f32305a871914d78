"""`asqp status` and `asqp dashboard`, from other processes and in Chromium."""

import http.client
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import psutil
import pytest
from conftest import asqp, program
from playwright.sync_api import expect, sync_playwright
from wandb_server import WandbServer

from asqp.errors import InputError
from asqp.monitor.server import open_server
from asqp.monitor.status import read_status
from asqp.monitor.text import status_text

NASTY = "<img src=x onerror=alert(1)>"
# One cell learns, one is pruned, one fails, and one does not end by itself.
SWEEP = """
name: watched
base: {{dataset: {data}, backbone: {model}, recipe: fast, freeze_embeddings: false, steps: 50, batch_size: 12,
       dropout: 0, order: paraphrase, attack: none}}
axes: {{lr: [2e-2, 1e-6, 1e30]}}
include: [{{dataset: "{nasty}", steps: 10000000, lr: 1e-9}}]
seeds: [1]
prune: {{rungs: [0.7], keep: 0.3}}
resources: {{cpu: 1}}
checkpoint_minutes: 1
"""


@contextmanager
def started(*arguments, cwd):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", "asqp", *arguments], cwd=cwd, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


def get(url, path, method="GET", **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.request(method, path, headers=headers)
    reply = connection.getresponse()
    return reply.status, reply.read().decode()


@pytest.mark.slow
@pytest.mark.skipif(os.cpu_count() < 2, reason="one run never ends, so the others need a second core")
def test_a_running_sweep_is_followed_in_the_browser_and_the_terminal(tmp_path, tiny_t5, tiny_data):
    (tmp_path / NASTY).symlink_to(tiny_data)
    (tmp_path / "watched.yaml").write_text(SWEEP.format(data=tiny_data, model=tiny_t5, nasty=NASTY))
    (tmp_path / "runs").mkdir()
    expect.set_options(timeout=200_000)
    with ExitStack() as stack:
        dashboard = stack.enter_context(started("dashboard", "--port=0", cwd=tmp_path))
        url, events = dashboard.stdout.readline().strip(), []
        assert {found.laddr.ip for found in psutil.Process(dashboard.pid).net_connections()} == {"127.0.0.1"}
        browser = stack.enter_context(sync_playwright()).chromium.launch(
            executable_path=program("chromium", "chromium-browser", "google-chrome"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        for event in ("dialog", "console", "pageerror"):
            page.on(event, lambda happened: events.append(str(happened)))
        page.goto(url)  # once: all that follows arrives by itself
        expect(page.locator("#trouble")).to_contain_text("no sweep has been launched")

        launcher = stack.enter_context(started("sweep", "watched.yaml", cwd=tmp_path))
        expect(page.locator("#counts")).to_contain_text("4 runs: 1 finished, 1 pruned, 1 failed, 1 running")
        for state in ("finished", "pruned", "failed", "running"):
            assert page.locator(f".tile.{state}").count() == 1
        assert "the loss is nan" in page.inner_text("#failures") and NASTY in page.inner_text("#cells")
        assert page.locator("#curves circle").count() == 3 and "1 of 1 in use" in page.inner_text("#nodes")
        assert "pruned" in page.inner_text("#decisions") and "goes on, by rank" in page.inner_text("#decisions")
        expect(page.locator("#state")).to_contain_text("h left")
        expect(page.locator("#tables")).to_contain_text("pruned at 70%")
        expect(page.locator("#links small")).to_have_text(["answers", "answers"])
        assert page.locator("#links a").all_inner_texts() == ["Optuna studies", "Ray dashboard"]
        page.click("#notes summary")
        page.set_viewport_size({"width": 360, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

        studies = browser.new_page()
        studies.goto(url + "dashboard")
        expect(studies.get_by_text("cells: dataset=")).to_have_count(2)
        trials = json.loads(get(url, "/api/studies/0")[1])["trials"]
        assert [trial["state"] for trial in trials] == ["Complete", "Pruned", "Fail"]
        studies.close()

        text = asqp("status", cwd=tmp_path).stdout
        assert "training" in text and "Running:" in text and "lr=1e+30 seed=1: FloatingPointError" in text
        watch = stack.enter_context(started("status", "--watch", "--json", cwd=tmp_path))
        assert json.loads(watch.stdout.readline())["counts"]["running"] == 1
        children = psutil.Process(launcher.pid).children(recursive=True)
        launcher.terminate()
        assert launcher.wait(120) == 130 and "Traceback" not in launcher.stderr.read()
        _, left = psutil.wait_procs(children, timeout=10)
        assert [child.name() for child in left if child.status() != psutil.STATUS_ZOMBIE] == []
        assert json.loads(watch.stdout.readlines()[-1])["state"] == "interrupted" and watch.wait(60) == 0
        expect(page.locator("#state")).to_contain_text("interrupted")
        assert page.locator("#notes details[open]").count() == 1 and events == []
        dashboard.terminate()
        expect(page.locator("#lost")).to_be_visible()


@pytest.fixture
def served(launcher):
    launcher("search: {ranges: {lr: {low: 1e-3, high: 1e-2}}, trials: 2, rungs: []}", "epochs=1")
    with open_server(launcher.workdir, port=0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.url
        server.shutdown()


def edit_status(launcher, /, **changes):
    path = launcher.workdir / "sweeps/test/status.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    return path


def test_the_dashboard_is_read_only_and_serves_no_file_outside_the_report(launcher, served, tmp_path):
    (report := launcher.workdir / "sweeps/test/report").mkdir()
    (report / "index.html").write_text("the report")
    (tmp_path / "private.txt").write_text("private")
    (report / "link.txt").symlink_to(tmp_path / "private.txt")
    before = {path: path.stat().st_mtime_ns for path in launcher.workdir.rglob("*") if path.is_file()}
    assert get(served, "/report/") == (200, "the report") and "search: order=" in get(served, "/")[1]
    assert "search: order=" in get(served, "/api/studies")[1] and json.loads(get(served, "/status.json")[1])["cells"]
    outside = ["../status.json", "%2e%2e/status.json", "link.txt", f"{tmp_path}/private.txt", "%00", "x" * 5000, "%ff"]
    assert {get(served, f"/report/{name}")[0] for name in outside} == {404}
    assert get(served, "/store/format.json")[0] == 404
    assert get(served, "/static/" + "../" * 20 + f"{tmp_path}/private.txt")[0] in (403, 404)
    assert {get(served, "/api/studies/0", method)[0] for method in ("DELETE", "POST", "PUT")} == {405}
    assert get(served, "/", Host="other.example")[0] == 403 and get(served, "/", Host="localhost:9")[0] == 200
    assert before == {path: path.stat().st_mtime_ns for path in launcher.workdir.rglob("*") if path.is_file()}
    with pytest.raises(InputError, match="cannot listen there"):
        open_server(launcher.workdir, port=urlsplit(served).port)


def test_each_link_is_tried_and_only_web_addresses_are_links(launcher, served, monkeypatch, tmp_path):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    wandb = WandbServer(tmp_path / "none")
    wandb.refuse_files = True  # as for a private project
    edit_status(launcher, links={"wandb": f"{wandb.url}/lab/asqp", "ray": f"{served}nothing"})
    while "being tried" in (page := get(served, "/")[1]):
        time.sleep(0.05)
    wandb.shutdown()
    assert page.count(">answers<") == 2 and page.count(">does not answer<") == 1 and f"{wandb.url}/lab/asqp" in page
    edit_status(launcher, links={"ray": "javascript:alert(1)"})
    assert "javascript:" not in get(served, "/")[1]


def test_a_status_tells_a_dead_launcher_and_bad_input(launcher, tmp_path):
    launcher("", "epochs=1")
    path = edit_status(launcher, state="running", launcher={"host": "elsewhere", "pid": 1, "since": 0})
    assert read_status(launcher.workdir)["state"] == "running"
    os.utime(path, (0, time.time() - 600))
    assert "its launcher is gone" in status_text(read_status(launcher.workdir))
    with pytest.raises(InputError, match="Did you mean 'test'"):
        read_status(launcher.workdir, "tset")
    edit_status(launcher, format=99)
    with pytest.raises(InputError, match="Upgrade asqp"):
        read_status(launcher.workdir)
    path.write_text("{")
    for command, folder, message in [
        ("status", launcher.workdir, "it is damaged"),
        ("status", tmp_path, "no sweep has been launched"),
        ("dashboard", tmp_path / "none", "no such folder"),
    ]:
        done = asqp(command, folder)
        assert (done.returncode, done.stdout) == (2, "") and message in done.stderr
