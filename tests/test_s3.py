"""A work directory in a bucket, on a real S3 server. tests/test_store.py has what it shares with a folder."""

import json
import random
import shutil
import subprocess
import sys
import threading
import time
from itertools import count
from pathlib import Path

import pytest
from conftest import run
from s3_proxy import S3Proxy

import asqp
from asqp.addresses import S3Address, workdir_of
from asqp.errors import InputError
from asqp.store import open_store
from asqp.store.s3 import bucket, lease
from asqp.store.s3.bucket import Bucket
from asqp.store.store import END, Record

LEXICON = "base: {dataset: sample, method: lexicon}\naxes: {lexicon.min_count: [1, 2, 9]}\nprune: {rungs: [0.5]}"


@pytest.fixture
def proxy(s3, s3_server, monkeypatch):
    with S3Proxy(s3_server) as started:
        monkeypatch.setenv("AWS_ENDPOINT_URL", started.url)
        yield started
        started.shutdown()


@pytest.fixture
def move(monkeypatch, tmp_path):
    """To another machine: one with an empty cache."""
    numbers = count()
    return lambda: monkeypatch.setenv("ASQP_CACHE", str(tmp_path / f"cache-{next(numbers)}"))


@pytest.fixture
def short_lease(monkeypatch):
    for name, seconds in {"RENEW_SECONDS": 0.1, "SAFE_SECONDS": 1.0, "LEASE_SECONDS": 3.0}.items():
        monkeypatch.setattr(lease, name, seconds)


def scores(source):
    return asqp.results(source).select("key", "status", "dev_f1", "test_f1").rows()


def objects(address):
    own = Bucket(workdir_of(address))
    return {name: own.read(name) for top in ("store", "sweeps", "wandb", "logs") for name in own.below(top)}


@pytest.mark.parametrize("typed", ["s3://b1/a/b c", "S3://b1/a//b c/", Path("s3://b1/a/b c")])
def test_an_address_is_read_as_it_is_typed(typed):
    assert workdir_of(typed) == S3Address("b1", "a/b c") and str(workdir_of("s3://b1/")) == "s3://b1"


@pytest.mark.parametrize("typed", ["s3://", "s3://key:secret@bucket/runs", "s3://b1/../x", "s3://b1/x?secret=1"])
def test_a_wrong_address_is_refused_and_not_shown(typed):
    done = run("status", typed)
    assert done.exit_code == 2 and "Give " in done.stderr and "secret" not in done.stderr


def test_all_commands_work_from_a_machine_that_has_only_the_address(lexicon_sweep, s3, s3_server, move):
    local, remote = lexicon_sweep(LEXICON), lexicon_sweep(LEXICON, "--workdir", s3)
    assert remote.stdout == local.stdout and f"Logs: {s3}/logs/test" in remote.stderr
    assert scores(s3) == scores("runs") and {row[1] for row in scores(s3)} == {"finished", "pruned"}
    cells = "--a", "lexicon.min_count=1", "--b", "lexicon.min_count=2"
    for name, *options in (("report",), ("compare", *cells), ("clean", "--dry-run")):
        move()
        assert run(name, s3, *options).stdout == run(name, "runs", *options).stdout != ""
    for name in ("status", "report"):  # as a `Path` writes the address
        assert run(name, Path(s3)).exit_code == 0
    assert scores(Path(s3)) == scores(s3)
    move()
    status = json.loads(run("status", s3, "--json").stdout)
    assert (status["state"], status["counts"]["finished"]) == ("finished", 2)
    move()
    assert run("export", s3, "--to", "model").exit_code == run("export", "runs", "--to", "same").exit_code == 0
    assert Path("model/asqp.json").read_text() == Path("same/asqp.json").read_text()
    move()
    assert "0 to run" in lexicon_sweep(LEXICON, "--workdir", s3).stderr

    stored = objects(s3)
    assert "sweeps/test/report/index.html" in stored and any(name.startswith("logs/test/") for name in stored)
    keys = [s3_server.environment[name].encode() for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")]
    kept = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    assert not any(key in content for key in keys for content in (*stored.values(), *kept, remote.output.encode()))
    for name, content in stored.items():  # as `aws s3 sync` would
        (path := Path("synced", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    assert "0 to run" in lexicon_sweep(LEXICON, "--workdir", "synced").stderr and scores("synced") == scores(s3)

    move()
    assert run("clean", s3, "--weights").exit_code == 0
    assert any(name.endswith(".pt") for name in stored) and not any(name.endswith(".pt") for name in objects(s3))


def test_the_dashboard_follows_a_launch_on_another_machine(lexicon_sweep, s3, move):
    from asqp.monitor.dashboard import Dashboard

    def get(path):
        return b"".join(dashboard({"PATH_INFO": path}, lambda *_: None)).decode()

    dashboard = Dashboard(workdir_of(s3), None, "http://127.0.0.1:1/")
    assert "no sweep has been launched" in get("/")
    move()
    lexicon_sweep(LEXICON, "--workdir", s3)
    deadline = time.monotonic() + 60
    while not ("<table" in get("/report/") and '"finished"' in get("/status.json")):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_a_dashboard_that_nobody_has_watched_fetches_before_it_answers_and_names_a_failure(s3, proxy, monkeypatch):
    from asqp.monitor import dashboard

    def page():
        return b"".join(served({"PATH_INFO": "/"}, lambda *_: None)).decode()

    monkeypatch.setattr(dashboard, "_OLD_SECONDS", 0)
    monkeypatch.setattr(dashboard, "_PATIENCE_SECONDS", 60)
    served = dashboard.Dashboard(workdir_of(s3), None, "http://127.0.0.1:1/")
    assert "out of date" not in page()
    proxy.fault = lambda *_: "expired"
    time.sleep(1.5)
    assert "refuses (ExpiredToken)" in page()
    said = run("dashboard", s3).stderr
    assert "refuses (ExpiredToken)" in said and "--port" not in said


def test_a_model_in_a_folder_is_exported_where_that_folder_is_not(launcher, s3, move, tiny_t5, tmp_path):
    shutil.copytree(tiny_t5, own := tmp_path / "backbone")
    (own / ".env").write_text("private")
    sweep = "checkpoint_minutes: 0", f"backbone={own}", "select=best-dev"
    launcher(*sweep)
    assert run("export", launcher.workdir, "--to", tmp_path / "same").exit_code == 0
    launcher.workdir = s3
    assert launcher(*sweep) == {"finished": 1}
    shutil.rmtree(own)
    move()
    assert run("export", s3, "--to", tmp_path / "model").exit_code == 0
    assert len({(tmp_path / name / "model.safetensors").read_bytes() for name in ("model", "same")}) == 1
    assert not [name for name in objects(s3) if name.endswith(".env") or "/step-" in name or "/best-" in name]


def test_training_goes_on_while_a_checkpoint_is_uploaded(launcher, s3, proxy):
    ended, held = threading.Event(), []

    def fault(method, path):
        if method == "PUT" and "/step-" in path:
            held.append(ended.wait(15))

    proxy.fault, launcher.workdir = fault, s3
    tally = launcher("checkpoint_minutes: 0", after_step=lambda task, share: share == 1 and ended.set())
    assert tally == {"finished": 1} and held == [True]


def test_an_old_checkpoint_that_cannot_be_deleted_does_not_end_the_training(launcher, s3, proxy):
    def fault(method, path):
        if method in ("DELETE", "POST") and "/probes/" not in path and launcher.steps:
            return next(faults, None)

    faults, proxy.fault, launcher.workdir = iter(["expired"]), fault, s3
    assert launcher("checkpoint_minutes: 0") == {"finished": 1}
    assert not list(faults) and len(launcher.steps) == 8 and "Trying again" not in launcher.said
    assert not [name for name in objects(s3) if "/step-" in name]


def test_training_goes_on_while_a_point_of_the_dev_curve_is_uploaded(launcher, s3, proxy):
    ended, held = threading.Event(), []

    def fault(method, path):
        if method == "PUT" and "/curves/" in path:
            held.append(ended.wait(15))
            return "expired"

    proxy.fault, launcher.workdir = fault, s3
    tally = launcher("dev_every: 1", after_step=lambda task, share: share == 1 and ended.set())
    assert tally == {"finished": 1} and held and all(held)


def test_subsets_that_are_stored_take_one_listing_and_a_changed_one_is_mended(s3, proxy):
    subsets = [[{"text": str(n)}] for n in range(5)]
    keys = list(map(open_store(s3).add_rows, subsets))
    Bucket(workdir_of(s3)).write(changed := f"store/data/{keys[0]}.jsonl", b'{"text": "9"}\n')
    (store := open_store(s3)).survey()
    proxy.requests.clear()
    assert list(map(store.add_rows, subsets[1:])) == keys[1:] and len(proxy.requests) == 1
    assert store.add_rows(subsets[0]) == keys[0] and objects(s3)[changed] == b'{"text": "0"}\n'


def test_two_teachers_of_one_model_pay_for_a_reply_once(s3):
    first, second = (open_store(s3).answers("replies", "model") for _ in range(2))
    assert second.get("key") is None
    assert first.get_or_ask("key", lambda: {"n": 1}) == second.get_or_ask("key", lambda: {"n": 2}) == {"n": 1}


@pytest.mark.parametrize("kind", ["timeout", "conflict"])
def test_a_write_is_tried_again_however_long_its_first_try_took(s3, proxy, monkeypatch, kind):
    monkeypatch.setattr(bucket, "PATIENCE_SECONDS", 0.2)
    faults = iter([kind])
    proxy.fault = lambda *_: time.sleep(0.3) or next(faults, None)
    (own := Bucket(workdir_of(s3))).write("store/late", b"whole")
    assert own.read("store/late") == b"whole"


def test_a_full_bucket_is_named_with_a_remedy_that_needs_no_write(lexicon_sweep, s3, proxy):
    with open_store(s3).locked():
        pass
    proxy.fault = lambda method, _: "full" if method == "PUT" else None
    for done in (run("clean", s3), lexicon_sweep(LEXICON, "--workdir", s3, status=2)):
        assert done.exit_code == 2 and "Raise its quota" in done.stderr and "asqp clean" not in done.stderr


def test_a_resumed_sweep_is_planned_without_a_request_for_each_run(lexicon_sweep, s3, proxy, move):
    def requests(seeds):
        text = f"base: {{dataset: sample, method: lexicon, attack: none}}\nseeds: {list(range(seeds))}"
        lexicon_sweep(text, "--workdir", s3)
        move()
        proxy.requests.clear()
        assert json.loads(lexicon_sweep(text, "--workdir", s3, "--dry-run", "--json").stdout)["finished"] == seeds
        return len(proxy.requests)

    assert requests(1) == requests(6)


def test_the_index_never_stands_for_a_file_that_has_changed(s3):
    with (store := open_store(s3)).locked():
        store.add_measurement("a-b", 0.5, {"scores": {"dev_f1": 1.0}})
        store.refresh()
        assert store.record("a-b") == Record({0.5: 1.0})
    open_store(s3).add_measurement("a-b", 0.5, {"scores": {"dev_f1": 2.0}})
    with (store := open_store(s3)).locked():
        assert store.document("index", "records") and store.record("a-b") == Record({0.5: 2.0})


def test_errors_lost_replies_and_torn_transfers_lose_nothing(lexicon_sweep, s3, proxy, move):
    expected, chance, spoilt = lexicon_sweep(LEXICON).stdout, random.Random(1), set()

    def fault(method, path):
        if chance.random() < 0.06:
            spoilt.add(kind := chance.choice(["503", "lost reply", "torn upload" if method == "PUT" else "torn reply"]))
            return kind

    proxy.fault = fault
    done = lexicon_sweep(LEXICON, "--workdir", s3)
    move()
    assert done.stdout == expected and scores(s3) == scores("runs") and len(spoilt) == 4
    assert "Trying again" not in done.stderr


def test_a_large_file_travels_in_parts_and_survives_a_torn_one(s3, proxy, monkeypatch):
    monkeypatch.setattr(bucket, "_PART", 5 * 2**20)
    faults = {"PUT": iter(["torn upload"]), "GET": iter(["torn reply"])}
    proxy.fault = lambda method, path: next(faults.get(method, iter(())), None) if ".pt" in path else None
    data, store = random.Random(0).randbytes(11 * 2**20), open_store(s3)
    with store.writing(store.checkpoint("t", END)) as stream:
        stream.write(data)
    with open_store(s3).checkpoint("t", END).open("rb") as stream:
        assert stream.read() == data
    assert sum("partNumber" in path for _, path in proxy.requests) == 4


@pytest.mark.parametrize(
    ("variables", "bucket_name", "cause"),
    [
        ({"AWS_ACCESS_KEY_ID": "wrongkey"}, None, "refuses (InvalidAccessKeyId)"),
        ({"AWS_SECRET_ACCESS_KEY": "wrongkey"}, None, "refuses (SignatureDoesNotMatch)"),
        ({"AWS_ACCESS_KEY_ID": "reader"}, None, "refuses (AccessDenied)"),
        ({"AWS_ACCESS_KEY_ID": "wrongkey\r"}, None, "has a space, a line break"),
        ({"AWS_ACCESS_KEY_ID": ""}, None, "there is no key"),
        ({"AWS_ENDPOINT_URL": "127.0.0.1:1"}, None, "is not the address of a server"),
        ({"AWS_ENDPOINT_URL": "http://me:wrongkey@127.0.0.1:1"}, None, "is not the address of a server"),
        ({"AWS_ENDPOINT_URL": "http://127.0.0.1:1"}, None, "127.0.0.1:1 does not answer"),
        ({}, "missing", "has no bucket missing"),
    ],
)
def test_what_keeps_a_launcher_out_is_named_before_anything_trains(
    variables, bucket_name, cause, lexicon_sweep, s3, monkeypatch
):
    monkeypatch.setattr(bucket, "RETRY_SECONDS", 0.1)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    said = lexicon_sweep(LEXICON, "--workdir", f"s3://{bucket_name}/runs" if bucket_name else s3, status=2).stderr
    assert cause in said and "wrongkey" not in said and "to run" not in said


def test_a_key_that_may_only_read_gets_the_tables(lexicon_sweep, s3, move, monkeypatch):
    tables = lexicon_sweep(LEXICON, "--workdir", s3).stdout
    move()
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "reader")
    done = run("report", s3)
    assert (done.exit_code, done.stdout) == (0, tables) and "could not be put into" in done.stderr
    assert run("export", s3, "--to", "model").exit_code == 0


def test_a_server_that_ignores_conditions_is_refused(s3, proxy, monkeypatch):
    proxy.fault = lambda *_: "no conditions"
    with pytest.raises(InputError, match="ignores the conditions"), open_store(s3).locked():
        pass
    monkeypatch.setenv("ASQP_NO_LOCK", "1")
    with open_store(s3).locked():
        assert open_store(s3).exists()


def test_of_launchers_that_start_together_one_gets_the_lease(s3, short_lease):
    held, refused, over = [], [], threading.Event()

    def launch(seat):
        try:
            with lease.Lease(Bucket(workdir_of(s3)), seat, pytest.fail).held():
                held.append(seat)
                over.wait(30)
        except InputError as error:
            refused.append(str(error))
            if len(refused) == 4:
                over.set()

    threads = [threading.Thread(target=launch, args=(seat,)) for seat in "abcde"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(held) == 1 and all("another sweep is running" in text for text in refused)


def test_a_launcher_that_was_cut_off_and_replaced_publishes_nothing_more(
    s3, s3_server, proxy, short_lease, monkeypatch
):
    monkeypatch.setattr(bucket, "RETRY_SECONDS", 0.1)
    store, told = open_store(s3), []
    store.on_lost = told.append
    with pytest.raises(InputError, match="lost its lease"), store.locked():
        proxy.fault = lambda *_: "503"
        monkeypatch.setenv("AWS_ENDPOINT_URL", s3_server.environment["AWS_ENDPOINT_URL"])
        with (other := open_store(s3)).locked():  # it waits for the lease to end
            proxy.fault = lambda *_: None
            store.sweep_folder("late").mkdir(parents=True)
            (store.sweep_folder("late") / "status.json").write_text("{}")
            with pytest.raises(InputError, match="lost its lease"):
                store.add_document("sweeps", "late", {})
            other.add_document("sweeps", "new", {})
    assert len(told) == 1 and [name for name in objects(s3) if "sweeps/" in name] == ["store/sweeps/new.json"]


def test_a_launcher_that_was_cut_off_and_not_replaced_goes_on(s3, proxy, short_lease):
    with (store := open_store(s3)).locked():
        until = time.monotonic() + 1.5 * lease.SAFE_SECONDS
        proxy.fault = lambda *_: "503" if time.monotonic() < until else None
        store.add_document("sweeps", "late", {})
    assert open_store(s3).documents("sweeps") == ["late"]


def test_a_killed_launcher_is_followed_at_once_on_its_own_machine(s3, capfd):
    script = "import os, sys\nfrom asqp.store import open_store\nwith open_store(sys.argv[1]).locked(): os._exit(9)"
    assert subprocess.run([sys.executable, "-c", script, s3]).returncode == 9
    assert b"seat" in objects(s3)[lease.LEASE]
    with open_store(s3).locked():
        assert "lease" not in capfd.readouterr().err


def test_a_launch_that_loses_its_lease_stops_and_the_next_goes_on(launcher, s3, short_lease):
    def take_over(task, share):
        if share == 0.25 and not before:
            while not any("/step-" in name for name in own.below("store/trainings")):  # its first upload
                assert time.monotonic() < deadline
                time.sleep(0.05)
            own.write(lease.LEASE, b"{}")
            time.sleep(lease.LEASE_SECONDS)
            before.update(objects(s3))
            logs.update(copy.glob("wandb/*run-*"))

    before, launcher.workdir, text = {}, s3, "checkpoint_minutes: 0\nseeds: [1, 2]"
    copy, logs, own, deadline = open_store(s3).files.folder, set(), Bucket(workdir_of(s3)), time.monotonic() + 120
    with pytest.raises(InputError, match="lost its lease"):
        launcher(text, after_step=take_over)
    after = objects(s3)
    assert not [name for name in after | before if after.get(name) != before.get(name)]
    assert len(launcher.steps) == 8  # the second run was not begun
    assert set(copy.glob("wandb/*run-*")) == logs  # online, they would have gone out
    assert launcher(text) == {"finished": 2} and len(launcher.steps) == 14
