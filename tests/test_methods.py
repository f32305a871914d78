"""A plugin's method in a sweep, and the examples of each kind of plugin."""

import json
import re
import shutil

import pytest
import torch
from conftest import ROOT, run
from interrupting import Killed
from test_faults import raising

import asqp
from asqp.config.plugins import using
from asqp.registry import LOSSES
from asqp.store.store import END
from asqp.tracking.read import read_logs

EXAMPLES = ROOT / "examples/plugins"
COUNTER = """\
import json, random
import asqp

@asqp.register("counter")
class Counter(asqp.Method):
    class Options(asqp.Options):
        right: int = 1
    uses = ("epochs", "beams")

    def __init__(self):
        self.draws = []

    def train(self, examples, until):
        self.known = {example.text: example.quads for example in examples[: self.options.right]}
        for epoch in range(round(self.trained_share * self.settings.epochs), round(until * self.settings.epochs)):
            self.draws.append((epoch, random.random()))
            self.log("epoch", epoch)
            self.log("dev_f1", 100)
            self.report_progress((epoch + 1) / self.settings.epochs)

    def predict(self, texts):
        return [list(self.known.get(text, ())) * (self.settings.beams == 1) for text in texts]

    def save(self, folder):
        (folder / "inner").mkdir()
        (folder / "inner/state.json").write_text(json.dumps([self.draws, self.known]))

    def load(self, folder):
        self.draws, self.known = json.loads((folder / "inner/state.json").read_text())
"""


@pytest.fixture
def counter(launcher, tmp_path, tiny_data):
    """Launches the method above, on data whose three splits are the same."""
    (tmp_path / "counter.py").write_text(COUNTER)
    (data := tmp_path / "same").mkdir()
    for split in ("train", "dev", "test"):
        shutil.copy(tiny_data / "train.jsonl", data / f"{split}.jsonl")
    launcher._base = "plugins: [counter.py]\nbase: {dataset: same, method: counter, epochs: 4, attack: none}"
    return launcher


def exported_draws(launcher, folder):
    assert run("export", launcher.workdir, "--to", folder).exit_code == 0
    return json.loads((folder / "inner/state.json").read_text())[0]


def test_it_is_pruned_and_the_survivor_goes_on_from_what_it_saved(counter, tmp_path):
    assert counter("axes: {counter.right: [1, 5]}\nprune: {rungs: [0.5]}") == {"finished": 1, "pruned": 1}
    assert counter.steps == [0.25, 0.5, 0.25, 0.5, 0.75, 1]
    assert [epoch for epoch, _ in exported_draws(counter, tmp_path / "model")] == [0, 1, 2, 3]
    (log,) = [log for log in read_logs(counter.workdir / "wandb")[0] if log.summary.get("status") == "finished"]
    assert log.config["counter.right"] == 5 and "updates" not in log.summary
    assert log.summary["epoch"] == 3 and log.summary["counter/dev_f1"] == 100 > log.summary["dev_f1"] > 0


def test_a_killed_run_goes_on_from_its_last_report(counter, tmp_path):
    assert counter("checkpoint_minutes: 0", after_step=raising(Killed, 0.75)) == {"finished": 1}
    assert counter.steps == [0.25, 0.5, 0.75, 1]
    assert [epoch for epoch, _ in exported_draws(counter, tmp_path / "model")] == [0, 1, 2, 3]


def test_runs_that_differ_in_the_evaluation_share_its_training_and_seeds_differ(counter, tmp_path):
    assert counter("axes: {beams: [1, 2]}\nseeds: [1, 2]\nkeep_weights: all") == {"finished": 4}
    assert len(counter.steps) == 8
    runs = counter.plan("axes: {beams: [1, 2]}\nseeds: [1, 2]").runs
    assert [counter.store.record(run.key).final > 0 for run in runs] == [True, True, False, False]
    assert len({counter.store.checkpoint(run.training_key, END).read_bytes() for run in runs}) == 2


def test_a_search_chooses_its_option(counter):
    assert counter("search: {trials: 3, rungs: [], ranges: {counter.right: [1, 2, 9]}}") == {"finished": 1}
    assert asqp.results(counter.workdir)["counter.right"].to_list() == [9]


def test_editing_it_trains_it_again_and_nothing_else(launcher, tmp_path):
    plugin, text = tmp_path / "counter.py", "plugins: [counter.py]\naxes: {method: [generate, counter]}"
    plugin.write_text(COUNTER)
    assert launcher(text) == {"finished": 2} and len(launcher.steps) == 8 + 4
    assert launcher(text) == {"finished": 2} and not launcher.steps
    plugin.write_text(COUNTER.replace('"dev_f1", 100', '"dev_f1", 101'))
    assert launcher(text) == {"finished": 2} and launcher.steps == [0.25, 0.5, 0.75, 1]
    assert launcher("") == {"finished": 1} and not launcher.steps


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("random.random()", "self.settings.lr", "no setting 'lr'. Add it to the method's `uses`. (at counter.py:16)"),
        ("for text in texts]", "for text in texts[1:]]", "Give one list for each"),
        ("list(self.known.get(text, ()))", "['good']", "Give a list of asqp.Quad"),
        ("self.draws = []", "raise SystemExit('no')", "SystemExit: no (at counter.py:11)"),
    ],
)
def test_a_fault_that_shows_in_training_fails_the_run_with_its_cause(counter, tmp_path, old, new, message):
    (tmp_path / "counter.py").write_text(COUNTER.replace(old, new))
    assert counter("retries: 0") == {"failed": 1} and message in counter.said


def test_an_exported_model_names_its_plugin_and_runs_it_only_when_asked(counter, tmp_path):
    plugin, model, ran = tmp_path / "counter.py", tmp_path / "model", tmp_path / "ran"
    plugin.write_text(f"{COUNTER}\nopen({str(ran)!r}, 'a').close()")
    counter("", "counter.right=99")
    ran.unlink()
    moved = plugin.rename(tmp_path / "moved.py")
    assert run("export", counter.workdir, "--to", model).exit_code == 0
    assert str(tmp_path) not in (model / "asqp.json").read_text() + (model / "README.md").read_text()
    refused = run("predict", model, tmp_path / "same/test.jsonl")
    assert refused.exit_code == 2 and "counter.py" in refused.stderr and "--plugin" in refused.stderr
    with pytest.raises(asqp.InputError, match=r"counter\.py"):
        asqp.load(model)
    assert not ran.exists()

    gold = asqp.read(tmp_path / "same/test.jsonl")
    done = run("predict", model, tmp_path / "same/test.jsonl", "--as-is", "--plugin", moved, "--to", tmp_path / "out")
    reviews = asqp.load(model, plugins=[moved]).predict([example.text for example in gold], as_is=True)
    assert asqp.score(gold, reviews).f1 == asqp.score(gold, tmp_path / "out").f1 == 100
    assert "not the code" not in done.stderr
    moved.write_text(COUNTER)
    assert "not the code" in run("predict", model, tmp_path / "same/test.jsonl", "--plugin", moved).stderr


@pytest.mark.slow
def test_the_examples_sweep(tmp_path, tiny_t5):
    options = {"backbone": str(tiny_t5), "epochs": 1, "fraction": 0.1, "eval_limit": 8}
    rows = asqp.run(EXAMPLES / "sweep.yaml", tmp_path, executor="process", **options)
    assert rows["status"].to_list() == ["finished"] * 7
    assert {"smoothing", "as-written", "keyed", "aside", "lexicon"} < {value for row in rows.rows() for value in row}
    plain, augmented = rows.filter(method="lexicon", **{"lexicon.min_count": 1})["train_sentences"]
    assert augmented > plain
    curves = {json.dumps(json.loads(path.read_text()).get("loss")) for path in tmp_path.glob("store/runs/*/at-*")}
    assert len(curves) == 5  # the lexicon has none, and each plugin changes what `generate` trains on


@pytest.mark.parametrize(("recipe", "engine"), [("paper", "auto"), ("fast", "static")])
def test_a_loss_without_smoothing_trains_as_cross_entropy_does(launcher, recipe, engine):
    text = (
        f"plugins: [{EXAMPLES}/smoothing.py]\naxes: {{loss: [cross-entropy, smoothing], smoothing.epsilon: [0, 0.3]}}"
    )
    changes = f"recipe={recipe}", f"engine={engine}", "dropout=0", "epochs=2"
    assert launcher(text, *changes) == {"finished": 3}
    assert ("smoothing runs on plain" in launcher.said) == (engine == "static")
    ends = [launcher.store.measurements(run.key)[END] for run in launcher.plan(text, *changes).runs]
    built_in, unsmoothed, smoothed = ([loss for _, loss in end["loss"]] for end in ends)
    assert unsmoothed == pytest.approx(built_in, rel=1e-3) and smoothed != pytest.approx(built_in, rel=1e-3)


def test_the_example_loss_is_torchs_label_smoothing():
    logits, labels = torch.randn(5, 7, generator=torch.Generator().manual_seed(0)), torch.arange(5)
    with using([EXAMPLES / "smoothing.py"]):
        loss = LOSSES["smoothing"].create(options=LOSSES["smoothing"].Options())
    expected = torch.nn.functional.cross_entropy(logits, labels, label_smoothing=0.1, reduction="none")
    assert torch.allclose(loss(logits, labels), expected)
    assert torch.allclose(LOSSES["cross-entropy"]()(logits, labels).sum(), -logits.log_softmax(-1).diag().sum())


def test_a_model_with_a_plugins_template_is_exported_and_predicts_with_it(launcher, tmp_path):
    plugin, model = shutil.copy(EXAMPLES / "keyed.py", tmp_path), tmp_path / "model"
    launcher("plugins: [keyed.py]", "template=keyed", "constrained=true")
    moved = shutil.move(plugin, tmp_path / "moved.py")
    assert run("export", launcher.workdir, "--to", model).exit_code == 0
    assert "target = sushi" in (model / "README.md").read_text()
    assert "keyed.py" in run("predict", model, input="good food\n").stderr
    assert json.loads(run("predict", model, "--plugin", moved, input="good food\n").stdout)["text"] == "good food"


def test_a_plugins_reader_serves_every_command(tmp_path, sample, plan_of):
    blocks = [[e.text, *(" | ".join(part or "NULL" for part in quad) for quad in e.quads)] for e in sample.dev]
    (path := tmp_path / "reviews.pipes").write_text("\n\n".join(map("\n".join, blocks)))
    plugin = EXAMPLES / "pipes.py"
    assert asqp.read(path, plugins=[plugin]) == sample.dev and asqp.score(path, sample.dev, plugins=[plugin]).f1 == 100
    with pytest.raises(asqp.InputError):
        asqp.read(path)
    assert len(run("data", "convert", path, "--plugin", plugin).stdout.splitlines()) == len(sample.dev)
    assert run("init", path, "--to", tmp_path / "first.yaml", "--plugin", plugin).exit_code == 0
    assert plan_of((tmp_path / "first.yaml").read_text()).runs
    path.write_text("a sentence\nonly | three | parts")
    with pytest.raises(asqp.InputError, match=r"pipes\.py:15: TypeError"):
        asqp.read(path, plugins=[plugin])


def test_a_newcomers_slips_with_a_loss_are_named(launcher, tmp_path):
    (tmp_path / "mean.py").write_text(
        (EXAMPLES / "smoothing.py").read_text().replace("return ", "return logs.mean()  #")
    )
    with pytest.raises(asqp.InputError, match=r"Did you mean 'mean\.py'"):
        launcher.plan("plugins: [maen.py]")
    (note,) = launcher.plan("plugins: [mean.py]\naxes: {smoothing.epsilon: [0.1, 0.2]}").notes
    assert "sweep.yaml:3: axes.smoothing.epsilon: this has no effect, since no cell has `loss: smoothing`" in note
    assert launcher("plugins: [mean.py]", "loss=smoothing") == {"failed": 1}
    assert "Trying again" not in launcher.said and re.search(r"loss=smoothing .* \(at mean\.py:\d+\)", launcher.said)
