"""What every built-in method must do, at tiny size."""

import json
import shutil
from dataclasses import replace

import pytest
from conftest import run
from interrupting import Killed

import asqp
from asqp.data.datasets import load_dataset
from asqp.store.store import END

T5 = "backbone: {t5}, recipe: fast, lr: 1e-2, clip: 1, batch_size: 12"
BERT = "backbone: {bert}, lr: 5e-3, batch_size: 6"
#: The settings of each, and the updates in which it learns the tiny set.
SYSTEMS = {
    "generate": (T5, 120),
    "uaul": (f"{T5}, loss: uaul, uaul.dropout: 0.1, uaul.samples: 2", 200),
    "mvp": (f"{T5}, method: mvp, top_k: 2", 200),
    "dot": (f"{T5}, method: dot, order: dlo", 200),
    "simrp": (f"{T5}, method: simrp, simrp.embedder: {{bert}}, simrp.parser: none", 200),
    "extract-classify": (f"{BERT}, method: extract-classify, extract-classify.classifier_lr: 5e-3", 150),
    "taso-linear": ("backbone: {bert}, lr: 2e-3, batch_size: 60, method: taso", 900),
    "taso-crf": ("backbone: {bert}, lr: 5e-3, batch_size: 60, method: taso, taso.head: crf", 400),
    "hgcn-linear": (f"{BERT}, method: hgcn, hgcn.tagger_lr: 5e-3", 120),
    "hgcn-tfm": (f"{BERT}, method: hgcn, hgcn.tagger_lr: 5e-3, hgcn.head: tfm", 120),
}
pytestmark = [pytest.mark.slow, pytest.mark.parametrize("system", SYSTEMS)]


@pytest.fixture
def launch(launcher, system, tiny_t5, tiny_bert, tiny_data, device):
    """Launches the system in the work directory of a name, and gives its first run's predictions and measurement."""
    own, folder = SYSTEMS[system][0].format(t5=tiny_t5, bert=tiny_bert), launcher.workdir
    launcher._base = f"base: {{dataset: {tiny_data}, steps: 8, attack: none, {own}}}"
    launcher.hardware = replace(launcher.hardware, gpus=int(device == "cuda"))

    def launched(name, text="", *changes, **options):
        launcher.workdir = folder / name
        launcher.store = type(launcher.store)(launcher.workdir)
        tally = launcher(text, *changes, **options)
        assert "finished" in tally and "failed" not in tally, launcher.said
        key = asqp.results(launcher.workdir).filter(status="finished")["key"][0]
        return launcher.store.predictions(key), launcher.store.measurements(key)[END]

    return launched


def quads_of(predictions):
    return [row["predicted"] for row in predictions]


def test_it_learns_and_its_export_predicts_alike_and_takes_any_text(launch, launcher, system, tmp_path):
    predictions, measured = launch("learnt", "", f"steps={SYSTEMS[system][1]}", "dropout=0")
    assert measured["scores"]["test_f1"] >= 70
    assert run("export", launcher.workdir, "--to", tmp_path / "model").exit_code == 0
    shutil.rmtree(launcher.workdir)
    files = [path for path in (tmp_path / "model").rglob("*") if path.suffix in (".json", ".md")]
    assert not [path for path in files if str(tmp_path.parent) in path.read_text()]

    method = asqp.load(tmp_path / "model")._method
    rows = [row for row in predictions if row["split"] == "test"]
    found = method.predict([row["sentence"] for row in rows])
    assert found == [[asqp.Quad(**quad) for quad in row["predicted"] if quad] for row in rows]
    awkward = ["", " ", "[SEP] </s> [A] \u6c49 \U0001f355", " ".join([rows[0]["sentence"]] * 80)]
    assert len(method.predict(awkward)) == 4 and method.predict([]) == []
    answers = method.predict_with_confidence([row["sentence"] for row in rows] + awkward[:3])
    confidences = [value for answer in answers for _, value in zip(answer.quads, answer.confidence or (), strict=True)]
    assert 0 <= min(confidences) <= max(confidences) <= 1 and max(confidences) > 0.4


def test_pauses_and_kills_change_nothing(launch, launcher, device):
    straight, measured = launch("straight")
    updates, kills = len(launcher.steps), [0.3, 0.9]

    def kill(task, share):
        if kills and share >= kills[0]:
            del kills[0]
            raise Killed

    text = "checkpoint_minutes: 0\nprune: {rungs: [0.5]}"
    resumed, again = launch("resumed", text, after_step=kill)
    assert not kills and updates == again["updates"] and again["train_examples"] == measured["train_examples"]
    if device == "cpu":
        assert resumed == straight and again["loss"] == measured["loss"]


def test_its_best_epoch_is_tested(launch):
    _, measured = launch("best", "", "select=best-dev", "steps=6", "eval_limit=2")
    scores = [score for _, score in measured["epoch_scores"]]
    assert measured["scores"]["dev_f1"] == max(scores) == scores[measured["selected_epoch"] - 1]


def test_it_sees_no_label_of_dev_or_test(launch, tiny_data, tmp_path):
    relabelled = shutil.copytree(tiny_data, tmp_path / "relabelled")
    for split in ("dev", "test"):
        examples = getattr(load_dataset(str(tiny_data)), split)
        quads = [asqp.Quad(None, "other", example.text.split()[0], "neutral") for example in examples]
        rows = [asqp.Example(example.text, tuple(quads[: n % 4])).to_json() for n, example in enumerate(examples)]
        (relabelled / f"{split}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (ours, measured), (theirs, other) = (
        launch("a", "", "steps=30"),
        launch("b", "", "steps=30", f"dataset={relabelled}"),
    )
    assert quads_of(ours) == quads_of(theirs) and measured["loss"] == other["loss"]
    assert [row["gold"] for row in ours] != [row["gold"] for row in theirs]


def test_it_takes_a_fraction_rewrites_the_attack_and_pruning(launch, launcher):
    changes = "fraction=0.5", "augment=bisada", "attack=rules", "eval_limit=3", "steps=4"
    _, measured = launch("all", "axes: {warmup: [0, 0.5]}\nprune: {rungs: [0.5]}", *changes)
    assert measured["train_sentences"] > 6 and "adv_f1" in measured["scores"]
    assert all(0.5 in launcher.store.measurements(key) for key in asqp.results(launcher.workdir)["key"])
