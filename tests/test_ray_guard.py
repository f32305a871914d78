"""Ray must send nothing off the machine. These tests make no outside request even if the guard is broken."""

import json
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

PROBE = """
from ray._common.usage import usage_lib
asked = []
usage_lib.get_cloud_from_metadata_requests = lambda: asked.append(1) or "unknown"
usage_lib.get_cluster_config_to_report(__import__("os").path.expanduser("~/ray_bootstrap_config.yaml"))
print(len(asked))
"""

START = """
import json, os, pathlib, psutil, sys
from asqp.executors.local_ray import local_session
from asqp.hardware import Hardware

def ask(child, question):
    try:
        return getattr(child, question)()
    except psutil.NoSuchProcess:  # Ray starts and ends workers as it sees fit
        return []

with local_session(Hardware(1, 0, 0), pathlib.Path(sys.argv[1]), dashboard=False):
    import ray
    children = psutil.Process().children(recursive=True)
    heads = [child for child in children if "dashboard.py" in " ".join(ask(child, "cmdline"))]
    found = {
        "guarded": [
            home != os.environ["HOME"] and os.path.isfile(home + "/ray_bootstrap_config.yaml")
            for home in (head.environ()["HOME"] for head in heads)
        ],
        "worker_home": ray.get(ray.remote(lambda: os.environ["HOME"]).remote()),
        "addresses": [
            address.ip
            for child in children
            for connection in ask(child, "net_connections")
            for address in (connection.laddr, connection.raddr)
            if address
        ],
    }
_, alive = psutil.wait_procs(children, timeout=30)
found["alive"] = [child.name() for child in alive if ask(child, "status") not in ([], psutil.STATUS_ZOMBIE)]
print(json.dumps(found | {"home": os.environ["HOME"]}))
"""

LONG_TMPDIR = """
import os, pathlib, sys
from asqp.executors.local_ray import local_session
from asqp.hardware import Hardware

with local_session(Hardware(1, 0, 0), pathlib.Path(sys.argv[1])) as session:
    import ray
    print(bool(session.dashboard), ray.get(ray.remote(lambda: os.environ["TMPDIR"]).remote()))
"""


def python(code, *arguments, home):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.check_output(command, text=True, env=os.environ | {"HOME": str(home)}, timeout=200)


def test_ray_still_asks_for_cloud_metadata_only_without_the_bootstrap_file(tmp_path):
    assert python(PROBE, home=tmp_path) == "1\n"
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    assert python(PROBE, home=tmp_path) == "0\n"


def test_a_local_ray_is_guarded_stays_on_loopback_and_ends(tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/ray_bootstrap_config.yaml").write_text("{}")  # a second guard, should the first fail
    found = json.loads(python(START, tmp_path, home=tmp_path / "home").splitlines()[-1])
    assert found["guarded"] and all(found["guarded"])
    assert found["worker_home"] == found["home"] == str(tmp_path / "home")
    assert found["addresses"] and set(found["addresses"]) <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert found["alive"] == []


def test_the_dashboard_starts_under_a_batch_jobs_long_tmpdir_which_the_workers_keep(tmp_path, monkeypatch):
    (long := tmp_path / ("job" * 28)).mkdir()
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    monkeypatch.setenv("TMPDIR", str(long))
    assert python(LONG_TMPDIR, tmp_path, home=tmp_path).splitlines()[-1] == f"True {long}"
