"""`--address`, on a real Ray cluster of several nodes on this machine. Its GPUs are logical."""

import importlib.util
import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import jsonschema
import pytest
import yaml
from conftest import ROOT, asqp
from local_cluster import LocalCluster

from asqp.addresses import S3Address, workdir_of
from asqp.cli.sweep import sweep
from asqp.errors import InputError
from asqp.executors.cluster import cluster_hardware
from asqp.executors.local_ray import environment as environment_with
from asqp.hardware import has_gpu_driver
from asqp.monitor.status import read_status
from asqp.monitor.summary import runs_that_are

pytestmark = pytest.mark.slow

SWEEP = """
name: wide
base: {{dataset: {data}, backbone: ./small, recipe: fast, epochs: 5, batch_size: 6, order: dlo, top_k: 1,
       augment: hard, attack: none, eval_limit: 2}}
axes: {{backbone: [./small, ./large]}}
overrides: [{{when: {{backbone: ./large}}, set: {{epochs: 60}}}}]
seeds: [1, 2]
resources: {{gpu: 0.5, cpu: 1, overrides: [{{when: {{backbone: ./large}}, set: {{gpu: 1}}}}]}}
profiles: {{cpu: {{seeds: [1]}}}}
"""


@pytest.fixture
def folder(tmp_path, tiny_t5, tiny_data):
    for name in ("small", "large"):
        shutil.copytree(tiny_t5, tmp_path / name)
    (tmp_path / "large/more.txt").write_text("makes it another model")
    (tmp_path / "wide.yaml").write_text(SWEEP.format(data=tiny_data))
    return tmp_path


@pytest.fixture
def cluster(tmp_path):
    if has_gpu_driver():
        pytest.skip("logical GPUs need a machine without real ones")
    with LocalCluster(tmp_path / "cluster.log") as started:
        yield started


def status_once(launcher, folder, condition):
    while launcher.poll() is None:
        with suppress(InputError):
            if condition(status := read_status(folder / "runs")):
                return status
        time.sleep(0.05)
    pytest.fail(launcher.stderr.read())


def test_a_sweep_spreads_over_the_nodes_and_outlives_one(cluster, folder):
    first = cluster.add(cpus=2, gpus=1)
    cluster.add(cpus=1, gpus=1)
    # The nodes have this checkout installed. The launcher runs a copy, which marks the processes that import it.
    package = shutil.copytree(ROOT / "asqp", folder / "copy/asqp")
    with (package / "model/train.py").open("a") as file:
        file.write("\nprint('from the copy')\n")
    environment = os.environ | cluster.environment | {"PYTHONPATH": str(package.parent)}
    command = [sys.executable, "-m", "asqp", "sweep", "wide.yaml", "--address", cluster.address]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, env=environment, **pipes) as launcher:
        try:
            status = status_once(launcher, folder, lambda status: status["counts"]["running"] == 2)
            running = runs_that_are(status, "running")
            assert all("large" in name for name, _ in running) and len({run["node"] for _, run in running}) == 2
            assert sorted((node["gpus"], node["jobs"]) for node in status["nodes"]) == [(0, 0), (1, 1), (1, 1)]
            cluster.kill(first)
            cluster.add(cpus=2, gpus=1)
            tables, said = launcher.communicate(timeout=400)
        finally:
            launcher.kill()
    assert launcher.returncode == 0 and "Profile full: there is a GPU" in said, said
    assert "3 at a time (1 CPU and 0.5 GPU each) or 2 at a time (1 CPU and 1 GPU each)" in said
    assert "rewriting: 12/12" in said and said.count("scoring orders: 12/12") == 2 and "train on CPUs" in said
    assert "trying the GPUs" in said and said.count("Apple, AMD (ROCm)") == 1 and "gave no answer" not in said
    assert "Trying again (1 of 3): backbone=./large" in said and "./large" in tables
    assert read_status(folder / "runs")["counts"]["finished"] == 4
    logs = "".join(path.read_text() for path in folder.glob("runs/sweeps/wide/logs/*.log"))
    assert "from the copy" in logs and cluster.environment["RAY_AUTH_TOKEN"] not in logs + said

    wrong = asqp(*command[3:], cwd=folder, env=environment | {"RAY_AUTH_TOKEN": "not-the-token"})
    assert wrong.returncode == 2 and "its token in RAY_AUTH_TOKEN" in wrong.stderr
    assert "not-the-token" not in wrong.stderr


def test_a_node_that_cannot_see_the_work_directory_is_left_out_or_named_at_once(cluster, folder):
    if subprocess.run("unshare --mount true", shell=True, capture_output=True).returncode:
        pytest.skip("hiding a folder from a node needs a mount namespace")
    options = {"cwd": folder, "env": os.environ | cluster.environment}
    arguments = ["sweep", "wide.yaml", "--address", cluster.address, "--autoscaling", "--seeds=1"]
    arguments += ["--set=backbone=small", "--set=order=gas", "--set=augment=none", "--set=epochs=1"]
    command = [sys.executable, "-m", "asqp", *arguments, "--time-budget=5m"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options) as launcher:
        try:
            assert any("No node has room for a run" in line for line in launcher.stderr)
            blind = cluster.add(gpus=1, hidden=folder / "runs")
            assert any(line.startswith("Left out: the node") for line in launcher.stderr)
            cluster.add(gpus=1)
            assert "1/1 done" in launcher.communicate(timeout=400)[1] and launcher.returncode == 0
        finally:
            launcher.kill()
    done = asqp(*arguments, "--set=epochs=2", **options)
    assert done.returncode == 2 and f"({blind[:6]}) cannot see {folder / 'runs'}. Give a --workdir" in done.stderr


def test_a_plugin_is_swept_on_nodes_that_lack_its_file_and_is_exported(cluster, tmp_path, tiny_t5):
    if subprocess.run("unshare --mount true", shell=True, capture_output=True).returncode:
        pytest.skip("hiding a folder from a node needs a mount namespace")
    code, lexicon = shutil.copytree(ROOT / "examples/plugins", tmp_path / "code"), tmp_path / "code/lexicon.py"
    for _ in range(2):
        cluster.add(hidden=code)
    lexicon.write_text(f"{lexicon.read_text()}\nimport os\nprint('sees its file:', os.path.exists(__file__))")
    (code / "mine.yaml").write_text(f"""
name: mine
plugins: [lexicon.py, aside.py]
base: {{dataset: sample, backbone: {tiny_t5}, recipe: fast, steps: 2, augment: hard, teacher: aside, eval_limit: 30}}
axes: {{method: [generate, lexicon], lexicon.min_count: [1, 50]}}
seeds: [1]
prune: {{rungs: [0.5]}}
""")
    done = asqp(
        "sweep", code / "mine.yaml", "--address", cluster.address, cwd=tmp_path, env=os.environ | cluster.environment
    )
    assert done.returncode == 0 and "2/3 done, 0 running, 1 pruned, 0 failed" in done.stderr, done.stderr
    logs = "".join(path.read_text() for path in tmp_path.glob("runs/sweeps/mine/logs/*.log"))
    assert "sees its file: False" in logs and (tmp_path / "runs/sweeps/mine/logs/rewrites.log").read_text() == ""
    assert asqp("export", "--to", "model", cwd=tmp_path).returncode == 0
    found = asqp("predict", "model", "--plugin", lexicon, cwd=tmp_path, input="The service was good.").stdout
    assert '"aspect": "service"' in found


def test_an_address_that_is_no_cluster_is_refused():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="nothing answers at"):
            cluster_hardware(f"127.0.0.1:{unheard.getsockname()[1]}")
    for address in ("", "head", "ray://127.0.0.1:10001", "127.0.0.1:99999"):
        with pytest.raises(InputError, match="Give HOST:PORT"):
            cluster_hardware(address)


def test_the_cluster_files_fit_this_release():
    guard, job = yaml.safe_load_all((ROOT / "launch/rayjob.yaml").read_text())
    words = shlex.split(job["spec"]["entrypoint"])
    assert words[:4] == ["python", "-m", "asqp", "sweep"]
    workdir, cluster = sweep.make_context("sweep", words[4:]).params["workdir"], job["spec"]["rayClusterSpec"]
    assert f"ray=={cluster['rayVersion']}\n" in (ROOT / "constraints.txt").read_text()
    for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
        pod = group["template"]["spec"]
        claims = {volume["name"] for volume in pod["volumes"] if "persistentVolumeClaim" in volume}
        mounts = pod["containers"][0]["volumeMounts"]
        assert any(mount["name"] in claims and workdir.is_relative_to(mount["mountPath"]) for mount in mounts)
    assert json.loads(guard["data"]["ray_bootstrap_config.yaml"]) == {}
    subprocess.run(["bash", "-n", ROOT / "launch/sweep.slurm"], check=True)


def test_the_launch_files_for_a_bucket_fit_the_command_and_rays_schema():
    _, job = yaml.safe_load_all((ROOT / "launch/rayjob-s3.yaml").read_text())
    context = sweep.make_context("sweep", shlex.split(job["spec"]["entrypoint"])[4:])
    assert isinstance(workdir_of(context.params["workdir"]), S3Address)
    cluster = job["spec"]["rayClusterSpec"]
    assert f"ray=={cluster['rayVersion']}\n" in (ROOT / "constraints.txt").read_text()
    for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
        pod = group["template"]["spec"]
        assert pod["containers"][0]["envFrom"] and all("configMap" in volume for volume in pod.get("volumes", ()))
    schema = Path(importlib.util.find_spec("ray").origin).with_name("autoscaler") / "ray-schema.json"
    jsonschema.validate(yaml.safe_load((ROOT / "launch/spot-cluster.yaml").read_text()), json.loads(schema.read_text()))


def test_nodes_take_their_model_from_the_bucket_and_one_without_its_key_is_named(s3, folder, tmp_path):
    arguments = ["sweep", "wide.yaml", "--workdir", s3, "--seeds=1", "--set=backbone=small", "--set=order=dlo"]
    arguments += ["--set=augment=none", "--set=epochs=1"]
    nodes = {"ASQP_CACHE": str(tmp_path / "node")}
    for own, status in (({"AWS_SECRET_ACCESS_KEY": "wrongkey"}, 2), ({}, 0)):
        with environment_with(nodes | own):
            cluster = LocalCluster(tmp_path / "cluster.txt")
        with cluster:
            cluster.add(gpus=1)
            done = asqp(*arguments, "--address", cluster.address, cwd=folder, env=os.environ | cluster.environment)
        assert done.returncode == status and "wrongkey" not in done.stderr, done.stderr
        assert ("SignatureDoesNotMatch" in done.stderr) == bool(status)
    assert read_status(s3)["counts"]["finished"] == 1
    (copy,) = tmp_path.glob("node/models/*/model.safetensors")
    assert copy.read_bytes() == (folder / "small/model.safetensors").read_bytes()
