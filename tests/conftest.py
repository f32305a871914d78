import csv
import json
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
import tiny
from click.testing import CliRunner
from hypothesis import settings

from asqp.cli.main import main
from asqp.config.plugins import use_only
from asqp.data.datasets import load_dataset
from asqp.registry import REGISTRIES

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith(("WANDB_", "ASQP_", "OPENAI_", "DEEPSEEK_", "AWS_"))]:
    del os.environ[name]
os.environ |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "ASQP_OFFLINE": "1"}
# No client of S3 may look for a cloud. The fixture `s3` has a server that answers.
os.environ |= {"AWS_ENDPOINT_URL": "http://127.0.0.1:1", "AWS_ACCESS_KEY_ID": "none", "AWS_SECRET_ACCESS_KEY": "none"}
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["OMP_NUM_THREADS"] = "1"  # `make test` runs two files at once, and tiny models gain nothing from threads


@pytest.fixture(scope="session", autouse=True)
def empty_cache(tmp_path_factory):
    os.environ["ASQP_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def no_plugins_afterwards():
    yield
    use_only([])
    for registry in REGISTRIES.values():
        registry.of_program.clear()


@pytest.fixture
def shared(monkeypatch):
    """The benchmarks and reference values, which are not part of the repository."""
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the benchmarks and reference values in ../shared")
    monkeypatch.setenv("ASQP_DATA", str(SHARED / "data"))
    return SHARED


@pytest.fixture(scope="session")
def sample():
    return load_dataset("sample")


@pytest.fixture(scope="session")
def t5_tokenizer():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained("google-t5/t5-small")


@pytest.fixture(scope="session")
def tiny_t5(tmp_path_factory):
    return tiny.save_t5(tmp_path_factory.mktemp("tiny-t5"))


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    return tiny.save_bert(tmp_path_factory.mktemp("tiny-bert"))


@pytest.fixture(scope="session")
def tiny_data(tmp_path_factory):
    return tiny.save_data(tmp_path_factory.mktemp("tiny-data"))


@pytest.fixture(scope="session")
def tiny_decoder(tmp_path_factory, tiny_data):
    """Gives the folder of a tiny model of a family, such as `qwen2`."""
    from tiny_decoders import save_tiny_decoder

    examples = load_dataset(str(tiny_data)).train
    return cache(lambda family: save_tiny_decoder(family, tmp_path_factory.mktemp(family), examples))


@pytest.fixture(params=["cpu", "cuda"])
def device(request, monkeypatch):
    """A GPU works in exact fp32 here, so that it is held to the CPU's tolerances."""
    import torch

    if request.param == "cuda":
        if not torch.cuda.is_available():
            pytest.skip("needs a GPU")
        monkeypatch.setattr("asqp.model.backbone.has_bf16", lambda _: False)
        monkeypatch.setattr(torch, "set_float32_matmul_precision", lambda _: None)
        monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", False)
    return request.param


@pytest.fixture
def recorder(monkeypatch):
    """Lets the engine `graphs` capture on a CPU too."""
    from cpu_graphs import CpuRecorder

    from asqp.model.static import graphs

    stand_in, real = CpuRecorder(), graphs.recorder_for
    monkeypatch.setattr(graphs, "recorder_for", lambda device: real(device) or stand_in)
    return stand_in


@pytest.fixture(scope="session")
def t5_run(tiny_t5, tiny_data):
    """Gives a new tiny T5 on an engine, with its codec and a trainer of eight updates."""
    import torch
    from transformers import AutoTokenizer, T5Config, T5ForConditionalGeneration

    from asqp.config.settings import Settings
    from asqp.model.load import backbone_of
    from asqp.model.train import Trainer
    from asqp.targets.orders import choose_orders
    from asqp.targets.templates import template_for

    data, tokenizer = load_dataset(str(tiny_data)), AutoTokenizer.from_pretrained(tiny_t5)

    def build(engine, device="cpu", workspaces=None, *, flan=False, layers=2, **values):
        settings = Settings(**{"order": "dlo-random", "top_k": 2, "lr": 1e-2, "batch_size": 6, "epochs": 2} | values)
        config = {"vocab_size": len(tokenizer), "decoder_start_token_id": 0, "d_model": 48, "d_kv": 8, "d_ff": 96}
        config |= {"num_layers": layers, "num_heads": 4, "dropout_rate": values.get("dropout", 0.1)}
        if flan:
            config |= {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False, "num_decoder_layers": 3}
        torch.manual_seed(0)
        model = T5ForConditionalGeneration(T5Config.from_dict(config))
        if flan:
            model.lm_head.weight = torch.nn.Parameter(0.2 * torch.randn_like(model.lm_head.weight))
        backbone = backbone_of(model, tokenizer, torch.device(device), engine, workspaces)
        orders = choose_orders(settings.order, settings.top_k, 5, len(data.train))
        codec = backbone.codec(template_for("markers", "dlo"), data.categories, settings.recipe == "fast")
        trainer = Trainer(backbone, codec, settings, 5, data.train, orders)
        return SimpleNamespace(backbone=backbone, codec=codec, trainer=trainer, examples=data.train)

    return build


API_KEY = "sk-test-0123456789abcdef"


@pytest.fixture
def server(monkeypatch):
    """A teacher's endpoint on loopback, which the environment points to."""
    from chat_server import ChatServer

    with ChatServer() as started:
        monkeypatch.setenv("OPENAI_BASE_URL", started.url)
        monkeypatch.setenv("OPENAI_API_KEY", API_KEY)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield started
        started.shutdown()


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    import local_s3

    program(local_s3.weed() or "weed")
    with local_s3.LocalS3(tmp_path_factory.mktemp("s3")) as started:
        yield started


@pytest.fixture
def s3(s3_server, monkeypatch, tmp_path):
    """The address of a new work directory on a real S3 server, which the environment points to."""
    for name, value in (s3_server.environment | {"ASQP_CACHE": str(tmp_path / "cache")}).items():
        monkeypatch.setenv(name, value)
    return s3_server.new_workdir()


def program(*names):
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {names[0]}")
    return path


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def asqp(*arguments, script=None, **options):
    """The command, or one of the scripts, in a process of its own."""
    start = [str(ROOT / script)] if script else ["-m", "asqp"]
    command = [sys.executable, *start, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=400, **options)


def run(*arguments, **options):
    """The command in this process."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


@pytest.fixture
def plan_of(tmp_path):
    """Plans a sweep from the text of its file. The dataset is `sample` unless the text says otherwise."""
    from asqp.config.sweep_file import load_sweep
    from asqp.plan.plan import make_plan

    def plan(text, gpus=0, **options):
        text = text if "name:" in text else f"{text}\nname: test"
        text = text if "base:" in text else f"{text}\nbase: {{dataset: sample}}"
        (tmp_path / "sweep.yaml").write_text(text)
        return make_plan(load_sweep(tmp_path / "sweep.yaml", gpus, **options))

    return plan


class Launcher:
    """Launches sweeps of the tiny model on one work directory, without Ray. A run has 4 epochs of 2 updates."""

    def __init__(self, plan_of, folder, base, capfd):
        from asqp.hardware import Hardware
        from asqp.store import open_store

        self._plan_of, self._base, self._capfd = plan_of, base, capfd
        self.workdir, self.hardware = folder / "runs", Hardware(1, 0, 8 * 10**9)
        self.store = open_store(self.workdir)

    def plan(self, text="", *changes):
        return self._plan_of(f"{self._base}\n{text}" + "\nseeds: [1]" * ("seeds:" not in text), changes=changes)

    def __call__(self, text="", *changes, after_step=lambda task, share: None, **options):
        """Gives the runs by status. `steps` and `said` are then those of this launch."""
        from interrupting import executor_with

        from asqp.launcher import launch

        def stepped(task, share):
            self.steps.append(share)
            after_step(task, share)

        self.steps, plan = [], self.plan(text, *changes)
        try:
            self.ending = launch.launch(plan, self.workdir, self.hardware, executor=executor_with(stepped), **options)
        finally:
            self.said = self._capfd.readouterr().err
        return self.ending.tally

    def preview(self, text="", *changes, prune=True):
        from asqp.launcher.dry_run import preview

        return preview(self.plan(text, *changes), self.workdir, self.hardware, prune, print)


@pytest.fixture
def launcher(plan_of, tmp_path, tiny_t5, tiny_data, capfd):
    settings = "recipe: fast, epochs: 4, batch_size: 6, lr: 1e-2, eval_limit: 2, attack: none"
    base = f"base: {{dataset: {tiny_data}, backbone: {tiny_t5}, {settings}}}"
    return Launcher(plan_of, tmp_path, base, capfd)


@pytest.fixture
def lexicon_sweep(tmp_path, monkeypatch):
    """Runs the command on a sweep file in the current folder, which has the example plugin that needs no torch."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "examples/plugins/lexicon.py", tmp_path)

    def swept(text, *options, status=0):
        text += "\nname: test" * ("\nname:" not in f"\n{text}") + "\nseeds: [1]" * ("seeds:" not in text)
        Path("sweep.yaml").write_text(f"{text}\nplugins: [lexicon.py]\n")
        done = run("sweep", "sweep.yaml", "--executor", "process", *options)
        assert done.exit_code == status, done.output
        return done

    return swept


def report_rows(name, sweep="test"):
    """Of a CSV file of the report under the current folder."""
    with Path(f"runs/sweeps/{sweep}/report/{name}.csv").open() as file:
        return list(csv.DictReader(file))


def stored_rows(key, split="test"):
    rows = json.loads(Path(f"runs/store/runs/{key}/predictions.json").read_text())["rows"]
    return [row for row in rows if row["split"] == split]


def f1_by_hand(rows, elements=("aspect", "category", "opinion", "polarity"), keep=lambda quad: True):
    """Of stored rows, without the package's own metrics."""
    gold, predicted = (
        {(n, *(quad[name] for name in elements)) for n, row in enumerate(rows) for quad in row[side] if keep(quad)}
        for side in ("gold", "predicted")
    )
    return 200 * len(gold & predicted) / (len(gold) + len(predicted))
