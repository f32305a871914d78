"""The second paper from end to end: a teacher over HTTP, a chat model with LoRA, orders, and the diagnosis."""

import csv
import json

import pytest
import torch
from chat_server import rewriting
from conftest import API_KEY, ROOT, asqp

from asqp.config.sweep_file import load_sweep
from asqp.data.quads import Example, Quad
from asqp.errors import InputError
from asqp.model.load import load
from asqp.model.locate import locate
from asqp.plan.grid import expand
from asqp.rewrite.augment import rewrite_all
from asqp.rewrite.gate import PERPLEXITY_RATIO, Gate, Rejected
from asqp.rewrite.perplexity import Perplexity
from asqp.rewrite.teachers import BUNDLED, load_teacher

SWEEP = """
name: chat
base: {{dataset: {data}, backbone: {model}, teacher: "api:tutor", attack: "api:tutor", tries: 1, augment: bisada,
       order: ilo, top_k: 2, fraction: 0.25, eval_limit: 3, recipe: fast, steps: 4}}
seeds: [1]
"""


@pytest.mark.slow
def test_a_sweep_with_an_api_teacher_and_a_chat_model(server, tmp_path, tiny_data, tiny_decoder, monkeypatch):
    (file := tmp_path / "chat.yaml").write_text(SWEEP.format(data=tiny_data, model=tiny_decoder("qwen2")))
    command = ["sweep", file, "--workdir", tmp_path / "runs"]
    assert "Rewrites: 12 requests" in asqp(*command, "--dry-run").stdout

    monkeypatch.setenv("ASQP_API_CONCURRENCY", "1")
    server.script = [rewriting("")]
    done = asqp(*command)
    assert done.returncode == 0, done.stderr
    assert len(server.requests) == 12
    assert "bisada by api:tutor: of 3" in done.stderr and "1 lack harden" in done.stderr
    folder = tmp_path / "runs/sweeps/chat"
    assert json.loads((folder / "rejections.jsonl").read_text())["reason"] == "empty"

    (run,) = csv.DictReader((folder / "report/results.csv").read_text().splitlines())
    assert (run["status"], run["lora"], run["train_sentences"]) == ("finished", "64", "8")
    probes = list(csv.DictReader((folder / "report/probes.csv").read_text().splitlines()))
    assert probes[0]["rewrites"] == "6" == str(sum(int(row["rewrites"]) for row in probes[1:]))
    (checkpoint,) = tmp_path.glob("runs/store/trainings/*/*.pt")
    assert all(".lora_" in name for name in torch.load(checkpoint)["weights"])

    written = [path for path in (tmp_path / "runs").rglob("*") if path.is_file()]
    assert not [path for path in written if API_KEY.encode() in path.read_bytes()]
    assert API_KEY not in done.stdout + done.stderr


@pytest.mark.parametrize(("name", "full", "cpu"), [("robustness", 24, 2), ("ablation", 24, 5), ("combined", 24, 6)])
def test_the_papers_sweep_files(name, full, cpu):
    def cells(gpus):
        return expand(load_sweep(ROOT / f"sweeps/{name}.yaml", gpus).spec, name)

    assert (len(cells(1)), len(cells(0))) == (full, cpu)
    assert {cell.settings.attack for cell in cells(1)} == {"api:deepseek-flash"}
    assert {cell.settings.teacher for cell in cells(1) if cell.settings.augment != "none"} == {"api:deepseek-flash"}
    assert all(cell.twin.baseline or name == "combined" for cell in cells(1) if cell.settings.augment != "none")


def test_the_bundled_rewrites_cover_the_sample_and_pass_the_gate(sample):
    teacher = load_teacher("bundled")
    outcomes = rewrite_all(sample.train, "bisada", teacher), rewrite_all(sample.test, "attack", teacher)
    assert not any(outcome.missing or outcome.rejected for outcome in outcomes)
    assert sum(len(outcome.accepted) for outcome in outcomes) == len(BUNDLED.read_text().splitlines())


@pytest.mark.parametrize(
    ("text", "writers"),
    [
        ("base: {dataset: sample, augment: hard}", ("bundled", "bundled")),
        ("base: {dataset: sample, augment: hard, teacher: rules}", ("rules", "bundled")),
        ("base: {dataset: rest15, augment: hard}\nfallback_dataset: sample", ("bundled", "bundled")),
    ],
)
def test_they_are_the_samples_teacher_unless_another_is_named(plan_of, text, writers):
    (cell,) = plan_of(text).runs_of
    assert (cell.settings.teacher, cell.settings.attack) == writers


def test_perplexity_is_the_models_and_is_computed_once(tmp_path, tiny_decoder, tiny_t5):
    folder = tiny_decoder("llama")
    backbone = load(str(folder), device="cpu")
    ids = torch.tensor([[backbone.tokenizer.bos_token_id, *backbone.tokenizer("It wasn't hot.").input_ids]])
    expected = backbone.model(ids, labels=ids).loss.exp().item()
    assert Perplexity(locate(str(folder)), tmp_path)("It was n't hot .") == pytest.approx(expected, rel=1e-4)
    stored = Perplexity(locate(str(folder)), tmp_path)
    assert stored("It was n't hot .") == pytest.approx(expected, rel=1e-4) and stored._backbone is None
    with pytest.raises(InputError, match="cannot judge fluency"):
        Perplexity(locate(str(tiny_t5)), tmp_path)("Hot .")


def test_a_damaged_perplexity_is_computed_again(tmp_path, tiny_decoder):
    perplexity = Perplexity(locate(str(tiny_decoder("llama"))), tmp_path)
    expected = perplexity("Hot .")
    (path,) = tmp_path.glob("store/perplexities/*/*.json")
    whole = path.read_text()
    altered = json.dumps(json.loads(whole) | {"perplexity": 2.5})
    for damage in ("", whole[:20], "[]", "{}", '{"perplexity": "low"}', '{"perplexity": -3.0}', altered):
        path.write_text(damage)
        assert perplexity("Hot .") == expected and path.read_text() == whole
    path.write_text('{"perplexity": 2.5}')  # as 0.4 wrote it
    assert perplexity("Hot .") == 2.5


def test_the_gate_rejects_a_perplexity_far_above_the_sources():
    source = Example("Cold tea .", (Quad("tea", "drinks", "Cold", "negative"),))
    table = {source.text: 10, "The tea is cold .": 10 * PERPLEXITY_RATIO, "Tea cold is .": 10.1 * PERPLEXITY_RATIO}
    gate = Gate(perplexity=table.get)
    assert gate.admit(source, "The tea is cold .", "normalize").text == "The tea is cold ."
    with pytest.raises(Rejected, match="high perplexity"):
        gate.admit(source, "Tea cold is .", "normalize")
