"""What asqp meets on other people's machines: batch jobs, file systems, model caches and W&B's own tools."""

import errno
import fcntl
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import run
from wandb_uploads import UploadServer

from asqp.cgroups import cpu_limits, memory_limits
from asqp.errors import InputError
from asqp.model.load import load
from asqp.model.locate import locate
from asqp.store import open_store
from asqp.tracking.read import read_logs
from asqp.tracking.upload import upload_command


@pytest.mark.parametrize(
    "arguments",
    [
        "sweep s.yaml --workdir az://name:secret@bucket/runs",
        "sweep s.yaml --dry-run --workdir=gs://bucket",
        "status gs://bucket/runs",
        "clean gs://bucket/runs",
        "report gs://bucket/runs",
        "export --to hf://name/model",
        "rewrite a.txt --mode hard --workdir file:///runs",
    ],
)
def test_an_address_is_refused_and_makes_no_folder(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = run(*arguments.split())
    assert done.exit_code == 2 and "://' addresses are not supported" in done.stderr and "secret" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_folder_that_0_4_made_of_an_address_opens_by_its_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="not supported"):
        open_store(Path("gs://bucket"))
    with open_store(tmp_path / "s3:/bucket").locked():
        pass
    assert run("clean", "s3:/bucket").exit_code == 0


def test_a_file_system_without_flock_is_named_and_leaves_no_lock(tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", flock)
    with pytest.raises(InputError, match=r"has no flock.*ASQP_NO_LOCK=1"), open_store(tmp_path).locked():
        pass
    monkeypatch.setenv("ASQP_NO_LOCK", "1")
    with open_store(tmp_path).locked():
        assert (tmp_path / "store/format.json").exists()


@pytest.mark.parametrize(
    ("groups", "limits"),
    [
        ("0::/job/step/task", {"job/memory.max": "4000", "job/step/memory.max": "max", "job/cpu.max": "250000 100000"}),
        ("0::/", {"memory.max": "4000", "cpu.max": "200000 100000"}),
        (
            "4:memory:/job/step\n2:cpu,cpuacct:/job/step",
            {"memory/job/memory.limit_in_bytes": "4000", "memory/job/step/memory.limit_in_bytes": str(2**63)}
            | {"cpu,cpuacct/job/cpu.cfs_quota_us": "200000", "cpu,cpuacct/job/cpu.cfs_period_us": "100000"}
            | {"cpu,cpuacct/cpu.cfs_quota_us": "-1", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
        ),
    ],
)
def test_the_limits_of_a_job_or_a_container_count(tmp_path, groups, limits):
    for name, text in {"proc/self/cgroup": groups, **{f"sys/fs/cgroup/{n}": v for n, v in limits.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert (min(memory_limits(tmp_path)), min(cpu_limits(tmp_path))) == (4000, 2)


def test_a_model_folder_without_a_tokenizer_is_refused_by_name(tiny_t5, tmp_path):
    folder = shutil.copytree(tiny_t5, tmp_path / "model", ignore=shutil.ignore_patterns("tokenizer.json"))
    with pytest.raises(InputError, match=f"{folder} lacks a tokenizer"):
        locate(str(folder))
    with pytest.raises(OSError, match=f"{folder} has no tokenizer"):
        load(str(folder))


def test_a_tokenizer_that_is_only_a_sentencepiece_model_loads_as_mt5s_has_to(t5_tokenizer, tmp_path):
    from huggingface_hub import hf_hub_download
    from transformers import AutoTokenizer, MT5Config

    shutil.copy(hf_hub_download("google-t5/t5-small", "spiece.model"), tmp_path)
    MT5Config().save_pretrained(tmp_path)
    assert AutoTokenizer.from_pretrained(tmp_path)("Good tea.").input_ids == t5_tokenizer("Good tea.").input_ids


@pytest.mark.parametrize(
    ("family", "lost", "outcome"),
    [
        ("qwen2", None, None),
        ("qwen2", "chat_template.jinja", InputError),
        ("qwen2", "tokenizer_config.json", None),
        ("gpt2", "tokenizer_config.json", InputError),
        ("gpt2", None, "Taken for a model without a chat template"),
    ],
)
def test_a_partly_cached_chat_model_does_not_lose_its_template_in_silence(
    tiny_decoder, tmp_path, monkeypatch, family, lost, outcome
):
    from huggingface_hub import constants

    snapshot = shutil.copytree(tiny_decoder(family), tmp_path / "models--lab--tiny/snapshots" / ("a" * 40))
    (refs := snapshot.parent.with_name("refs")).mkdir()
    (refs / "main").write_text(snapshot.name)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    if lost:
        (snapshot / lost).unlink()
    if outcome is InputError:
        with pytest.raises(InputError, match=f"no {lost}.* of 'lab/tiny'"):
            load("lab/tiny")
    else:
        said = locate("lab/tiny").complete_chat_template()
        assert said.startswith(outcome) if outcome else said is None


def test_an_exported_chat_model_generates_greedily_and_its_card_has_the_datas_faults(launcher, tiny_decoder, tmp_path):
    backbone = shutil.copytree(tiny_decoder("qwen2"), tmp_path / "chat")
    chatty = {"do_sample": True, "temperature": 0.7, "top_p": 0.8, "repetition_penalty": 1.1, "eos_token_id": 0}
    (backbone / "generation_config.json").write_text(json.dumps(chatty))
    launcher("", f"backbone={backbone}", "steps=1", "max_tokens=null", "gradient_checkpointing=false")
    assert run("export", launcher.workdir, "--to", tmp_path / "model").exit_code == 0
    generation = json.loads((tmp_path / "model/generation_config.json").read_text())
    assert not any(generation.get(name) for name in ("do_sample", "temperature", "top_p", "repetition_penalty"))
    card = (tmp_path / "model/README.md").read_text()
    assert "that are also in train" in card and "only 8 sentences" in card and "such as" not in card
    assert "that are also in train" in run("report", launcher.workdir, "--where", "lr=1e-2").stdout


def test_the_advised_command_uploads_a_work_directory_that_has_moved(launcher, tmp_path):
    launcher("", "epochs=1")
    moved = launcher.workdir.rename(tmp_path / "moved runs")
    assert not any(str(launcher.workdir).encode() in path.read_bytes() for path in moved.rglob("run-*.wandb"))
    with UploadServer() as server:
        environment = {name: value for name, value in os.environ.items() if name != "WANDB_MODE"}
        environment |= {"WANDB_BASE_URL": server.url, "WANDB_API_KEY": "0" * 40, "NO_PROXY": "127.0.0.1"}
        command = [sys.executable, "-m", *shlex.split(upload_command(moved))]
        subprocess.run(command, env=environment | {"HOME": str(tmp_path)}, cwd=tmp_path, check=True, timeout=120)
        server.shutdown()
    logs, _ = read_logs(moved / "wandb")
    assert server.closed == {log.id for log in logs} and len(logs) == 3
    for log in logs:
        name = "sweep.json" if log.kind == "sweep" else log.summary["predictions"]["path"]
        assert server.files[log.id, name] == log.file(name)
