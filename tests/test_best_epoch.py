"""`select: best-dev`."""

import json
from pathlib import Path

import pytest
from conftest import report_rows, run
from interrupting import Killed

import asqp
from asqp.plan.plan import Segment
from asqp.plan.preparation import Preparation
from asqp.store.store import END
from asqp.tasks.task import Reporter, TaskContext

PLUGIN = '''
import asqp

@asqp.register("peaked")
class Peaked(asqp.Method):
    """Knows so many training sentences after each epoch."""

    uses = ("epochs",)

    def train(self, examples, until):
        known = examples[: [2, 7, 12, 5, 1][round(until * self.settings.epochs) - 1]]
        self.known = {example.text: example.quads for example in known}

    def predict(self, texts):
        return [self.known.get(text, ()) for text in texts]

    def save(self, folder):
        (folder / "known").write_text(repr(self.known))

    def load(self, folder):
        self.known = eval((folder / "known").read_text(), {"Quad": asqp.Quad})
'''


@pytest.fixture
def peaked(launcher, tmp_path, tiny_data, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("peaked.py").write_text(PLUGIN)
    launcher._base = f"plugins: [peaked.py]\nbase: {{dataset: {tiny_data}, method: peaked, epochs: 5, attack: none}}"
    return launcher


def test_the_best_epoch_is_tested_and_exported(peaked, tiny_data):
    assert peaked("axes: {select: [last, best-dev]}\nprune: {rungs: [0.8], keep: 1}") == {"finished": 2}
    assert run("report").exit_code == run("export", "--to", "model").exit_code == 0
    last, best = report_rows("results")
    assert (last["test_f1"], last["selected_epoch"], best["test_f1"], best["selected_epoch"]) == (
        "0.0",
        "",
        "100.0",
        "3",
    )
    test = asqp.read(tiny_data / "test.jsonl")
    reviews = asqp.load("model", plugins=["peaked.py"]).predict([example.text for example in test], as_is=True)
    assert asqp.score(test, reviews).f1 == 100
    assert [path.name for path in Path("runs/store/trainings").glob("*/*.pt")] == ["at-1.0.pt"]


@pytest.mark.parametrize("loss", ["nothing", "best-*.pt", "../../epochs/*"])
def test_a_pause_after_the_best_epoch_does_not_lose_it(peaked, loss):
    text = "axes: {select: [best-dev]}\nprune: {rungs: [0.8]}"
    plan = peaked.plan(text)
    key = plan.runs[0].training_key
    context = TaskContext(workdir=peaked.workdir, logs=peaked.workdir, threads=1, gpu=False)
    with peaked.store.locked():
        preparation = Preparation(plan, peaked.store)
        preparation.task(Segment(plan.runs[:1], 0.8)).run(context, Reporter())
        lost = list((peaked.workdir / "store/trainings" / key).glob(loss))
        for path in lost:
            path.write_text("damaged")
        spent = preparation.task(Segment(plan.runs[:1], END)).run(context, Reporter())
    assert len(lost) == (loss != "nothing") and spent.trained == pytest.approx(1 if lost else 0.2)
    assert peaked.store.measurements(plan.runs[0].key)[END]["scores"]["test_f1"] == 100


def test_keys_and_columns_stay_unless_it_is_used(launcher, monkeypatch, tmp_path):
    def keys(*changes):
        return [each.training_key for each in launcher.plan("axes: {beams: [1, 2]}", *changes).runs]

    assert keys() == keys("select=last") and len({*keys()}) == 1 and len({*keys(), *keys("select=best-dev")}) == 3
    launcher("", "steps=1")
    assert not {"select", "selected_epoch", "fold", "label"} & set(asqp.results(tmp_path / "runs").columns)


def test_a_generator_trains_as_without_it_and_resumes_exactly(launcher, tmp_path, monkeypatch):
    """The last update wrecks the weights, so training ends worse than it has been, however the processor rounds."""
    monkeypatch.setattr("asqp.model.train.learning_rate", lambda _, step, steps: 1e-2 if step < steps - 1 else 10.0)
    changes = "epochs=24", "eval_limit=4", "constrained=true"

    kills = [Killed]

    def kill_once(task, share):
        if task.settings.select == "best-dev" and share > 0.93 and kills:
            raise kills.pop()

    assert launcher(
        "axes: {select: [last, best-dev]}\ncheckpoint_minutes: 0\nkeep_weights: all", *changes, after_step=kill_once
    )
    runs = launcher.plan("axes: {select: [last, best-dev]}", *changes).runs
    last, best = (launcher.store.measurements(each.key)[END] for each in runs)
    curve = [score for _, score in best["epoch_scores"]]
    assert "Trying again" in launcher.said and len(curve) == 24 and best["loss"] == last["loss"]
    assert (
        curve[-1]
        == last["scores"]["dev_f1"]
        < best["scores"]["dev_f1"]
        == max(curve)
        == curve[best["selected_epoch"] - 1]
    )
    assert best["train_examples"] == last["train_examples"]
    sizes = [launcher.store.checkpoint(each.training_key, END).stat().st_size for each in runs]
    assert sizes[1] == pytest.approx(sizes[0], rel=0.05)
    assert run("export", launcher.workdir, "--to", tmp_path / "model").exit_code == 0
    assert json.loads((tmp_path / "model/asqp.json").read_text())["scores"] == best["scores"]
