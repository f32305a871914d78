"""The setting `ensemble`."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest
from conftest import f1_by_hand, report_rows, run, stored_rows, write_jsonl
from interrupting import Killed

import asqp
from asqp.data.subsets import training_subset
from asqp.hardware import Hardware
from asqp.plan.costs import Costs
from asqp.plan.preparation import Preparation
from asqp.scheduling.dispatch import Dispatcher
from asqp.scheduling.forecast import Forecast
from asqp.scheduling.placement import Placement
from asqp.scheduling.stages import Stages
from asqp.scheduling.stopping import StopRequest
from asqp.scheduling.throughput import Throughput
from asqp.store.store import END
from asqp.tasks.attempt import DIED, Outcome, run_task
from asqp.tasks.task import TaskContext

#: It knows the sample's quads, and forgets some by its seed.
#: It writes down each training, so that a test can vote by itself.
FORGETFUL = """
import json, random
import asqp
from asqp.data.datasets import load_dataset

@asqp.register("forgetful")
class Forgetful(asqp.Method):
    def train(self, examples, until):
        if self.seed != 1 and len(examples) == 24:
            raise FloatingPointError("it diverged")
        data = load_dataset("sample")
        quads = sorted({quad for e in data.dev + data.test for quad in e.quads if quad.aspect and quad.opinion})
        self.known = random.Random(self.seed).sample(quads, int(0.7 * until * len(quads)))
        with open("trainings.jsonl", "a") as file:
            texts = [example.text for example in examples]
            print(json.dumps({"seed": self.seed, "until": until, "texts": texts, "known": self.known}), file=file)

    def predict(self, texts):
        return [[quad for quad in self.known if quad.opinion in text and quad.aspect in text] for text in texts]

    def save(self, folder):
        (folder / "known.json").write_text(json.dumps(self.known))

    def load(self, folder):
        self.known = [asqp.Quad(*quad) for quad in json.loads((folder / "known.json").read_text())]
"""
BASE = "base: {dataset: sample, method: forgetful, fraction: 0.5, attack: none}"


@pytest.fixture
def sweep(lexicon_sweep):
    Path("lexicon.py").write_text(FORGETFUL)
    return lambda text, *options, **keywords: lexicon_sweep(f"{BASE}\n{text}", *options, **keywords)


def trainings(until=1):
    rows = map(json.loads, Path("trainings.jsonl").read_text().splitlines())
    return [row for row in rows if row["until"] == until]


def votes_on(text, members):
    return Counter(tuple(quad) for member in members for quad in member["known"] if quad[2] in text and quad[0] in text)


def predicted(row):
    return {tuple(quad.values()) for quad in row["predicted"]}


def test_members_share_a_subset_and_are_shared_between_sizes(sweep, sample):
    sweep("axes: {ensemble: [1, 3, 5]}", "--set", "attack=bundled")
    members = trainings()
    assert len(members) == len({member["seed"] for member in members}) == 5
    assert {tuple(member["texts"]) for member in members} == {
        tuple(e.text for e in training_subset(sample.train, 0.5, 1))
    }
    for result in report_rows("results"):
        size = int(result["ensemble"])
        for row in (row for split in ("dev", "test", "adv") for row in stored_rows(result["key"], split)):
            votes = votes_on(row["sentence"], members[:size])
            assert predicted(row) == {quad for quad, count in votes.items() if 2 * count > size}
            if size > 1:
                assert row["confidence"] == [votes[tuple(quad.values())] / size for quad in row["predicted"]]
        assert float(result["test_f1"]) == pytest.approx(f1_by_hand(stored_rows(result["key"])))
    assert len({result["test_f1"] for result in report_rows("results")}) == 3


def test_a_later_launch_trains_only_the_new_members(sweep):
    sweep("axes: {ensemble: [3]}\nkeep_weights: none")
    sweep("axes: {ensemble: [3, 4], ensemble_share: [0.2, 0.5]}\nkeep_weights: none")
    members = trainings()
    assert len(members) == 4 and not list(Path("runs").rglob("*.pt"))
    (lenient,) = (row for row in report_rows("results") if (row["ensemble"], row["ensemble_share"]) == ("4", "0.2"))
    assert all(predicted(row) == set(votes_on(row["sentence"], members)) for row in stored_rows(lenient["key"]))


def test_a_sweep_without_them_has_no_new_column(sweep):
    sweep("")
    assert not {"ensemble", "ensemble_share", "unlabelled", "labeller"} & report_rows("results")[0].keys()


def test_an_ensemble_is_ranked_by_its_vote_at_a_rung(sweep, sample):
    sweep("axes: {ensemble: [3], ensemble_share: [0, 0.3, 0.5, 0.9]}\nprune: {rungs: [0.5], keep: 0.5}")
    rows, halfway = report_rows("results"), trainings(0.5)
    assert len(halfway) == len(trainings()) == 3 and Counter(row["status"] for row in rows)["pruned"]
    for row in (row for row in rows if row["status"] == "pruned"):
        found = [
            {
                "gold": [quad._asdict() for quad in example.quads],
                "predicted": [
                    asqp.Quad(*quad)._asdict()
                    for quad, count in votes_on(example.text, halfway).items()
                    if count / 3 > float(row["ensemble_share"])
                ],
            }
            for example in sample.dev
        ]
        assert float(row["dev_f1"]) == pytest.approx(f1_by_hand(found))


def test_it_exports_and_predicts_and_lost_weights_come_back(sweep, sample):
    sweep("axes: {ensemble: [3]}")
    run("clean")
    weights = sorted(Path("runs").rglob("at-1.0.pt"))
    assert len(weights) == 3
    weights[1].unlink()
    assert "were not kept" in run("export", "--to", "model").stderr
    sweep("axes: {ensemble: [3]}")
    assert len(trainings()) == 4 and run("export", "--to", "model").exit_code == 0
    assert "ensemble of 3 models" in Path("model/README.md").read_text()

    texts = [example.text for example in sample.test]
    reviews = asqp.load("model", plugins=["lexicon.py"]).predict(texts, as_is=True)
    found = [(text, quad) for text, review in zip(texts, reviews, strict=True) for quad in review.quads]
    assert {round(quad.confidence, 2) for _, quad in found} == {0.67, 1}
    assert all(quad.confidence == votes_on(text, trainings()[:3])[quad[:4]] / 3 for text, quad in found)


def test_only_the_best_cells_members_keep_their_weights(sweep):
    sweep("axes: {ensemble: [1, 2, 5]}")
    best = max(report_rows("results"), key=lambda row: float(row["dev_f1"]))
    assert len(list(Path("runs").rglob("*.pt"))) == int(best["ensemble"])
    sweep("name: few\naxes: {ensemble: [1, 5], ensemble_share: [0.9]}", "--workdir", "other")
    assert len(list(Path("other").rglob("*.pt"))) == 1


def test_a_failed_member_fails_its_ensemble_alone(sweep):
    done = sweep("axes: {ensemble: [1, 3]}", "--set", "fraction=0.1", status=1)
    assert [row["status"] for row in report_rows("results")] == ["finished", "failed"]
    log = Path(done.stderr.split("See ")[1].split()[0])
    assert "it diverged" in log.read_text() and "Trying again" not in done.stderr


def test_it_works_with_folds_other_test_sets_and_a_search(sweep, sample):
    write_jsonl(Path("other.jsonl"), [example.to_json() for example in sample.test[:9]])
    search = "search: {trials: 2, ranges: {ensemble_share: [0.1, 0.9]}}"
    sweep(f"axes: {{ensemble: [2]}}\nfolds: 2\ntest_on: [other.jsonl]\n{search}")
    assert [row["status"] for row in report_rows("results")] == ["finished"] * 2 and report_rows("transfer")
    assert len(trainings()) == 4


class Quiet:
    def __getattr__(self, name):
        return lambda *_: None


def test_members_are_out_side_by_side_and_no_training_twice_at_once(launcher):
    plan, store = launcher.plan("axes: {ensemble: [1, 3, 4]}\nseeds: [1, 2]", "epochs=1"), launcher.store
    forecast = Forecast(Costs(plan.inputs), Placement(plan, Hardware(16, 0, 10**11)), Throughput(store))
    context = TaskContext(workdir=store.workdir, logs=store.workdir, threads=1, gpu=False)
    with store.locked():
        schedule, preparation = Stages(plan, store, prune=True).cells, Preparation(plan, store)
        preparation.ask_labellers()
        source = Dispatcher(schedule, preparation, store, Quiet(), list, store.workdir, forecast, StopRequest())
        waves, trained = [], 0
        while wave := list(iter(source.next_task, None)):
            waves.append([task.key for task in wave])
            for task in wave:
                source.started(task.key, "node")
                if len(waves) == 1 and task.key in plan.runs[-1].members:  # a node is lost with all of its members
                    source.finished(task.key, Outcome(kind="failed", error=DIED))
                    continue
                trained += (spent := run_task(task, context)).trained
                source.finished(task.key, Outcome(spent=spent))
    assert sorted(waves[0]) == sorted({key for each in plan.runs for key in each.members}) and len(waves[0]) == 8
    assert all(len(wave) == len(set(wave)) for wave in waves) and trained == 8
    assert source.idle and schedule.tally() == {"finished": 6}


def test_the_dry_run_counts_each_member_once(launcher):
    def hours(sizes):
        found = launcher.preview(f"axes: {{ensemble: {sizes}}}", "epochs=100000")["estimate"]
        return found["hours"], found["disk_bytes"]

    launcher()  # so that all estimates go by the same measured speed
    one, five, both = hours([1]), hours([5]), hours([1, 3, 5])
    assert five[0] == pytest.approx(5 * one[0], rel=0.05) == both[0] and five[1] > one[1]


@pytest.mark.slow
def test_a_killed_ensemble_of_t5s_resumes_and_its_export_votes_alike(launcher, tmp_path):
    changes = "ensemble=3", "epochs=30", "eval_limit=4", "dropout=0.1"
    launcher("", *changes)
    (ensemble,) = launcher.plan("", *changes).runs
    straight, end = launcher.store.predictions(ensemble.key), launcher.store.measurements(ensemble.key)[END]
    assert len(launcher.steps) == 180 and any(row["predicted"] for row in straight)
    assert end["train_seconds"] == sum(member["train_seconds"] for member in json.loads(end["members"]))

    assert run("export", launcher.workdir, "--to", tmp_path / "model").exit_code == 0
    answers = asqp.load(tmp_path / "model")._answers([row["sentence"] for row in straight], constrained=False)
    assert [[quad._asdict() for quad in answer.quads] for answer in answers] == [row["predicted"] for row in straight]

    shutil.rmtree(launcher.workdir)
    killed = set()

    def kill(task, share):
        if share > 0.6 and task.key not in killed:
            killed.add(task.key)
            raise Killed

    text = "checkpoint_minutes: 0\nprune: {rungs: [0.5]}\naxes: {ensemble: [1, 3]}"
    assert launcher(text, *changes[1:], after_step=kill, prune=False) == {"finished": 2}
    assert len(killed) == 3 and len(launcher.steps) <= 180 + 3 * 2
    assert launcher.store.predictions(ensemble.key) == straight
    compute = run("report", launcher.workdir, "--table", "compute").stdout
    assert [
        line.split()[-10:].count("180") or line.count(" 180 ") for line in compute.splitlines() if "total " in line[:9]
    ] == [1]


def test_a_winner_that_voted_from_stored_answers_gets_its_weights_in_the_same_launch(sweep):
    sweep("axes: {ensemble: [1, 3], ensemble_share: [0.9]}")
    assert len(list(Path("runs").rglob("*.pt"))) == 1
    max(Path("runs/store/answers").iterdir(), key=lambda file: -file.stat().st_mtime_ns).write_text("damaged")
    sweep("axes: {ensemble: [1, 3], ensemble_share: [0.9, 0.1]}")
    assert "ensemble_share=0.1" in run("export", "--to", "model").stderr and Path("model/member-3").is_dir()


def test_members_that_train_again_answer_everything_again(sweep):
    Path("lexicon.py").write_text(FORGETFUL.replace("random.Random(self.seed)", "random.SystemRandom()"))
    sweep("axes: {ensemble: [3]}\nkeep_weights: none")
    sweep("axes: {ensemble: [3]}", "--set", "attack=bundled")
    for row in stored_rows(report_rows("results")[0]["key"]):
        assert predicted(row) == {quad for quad, n in votes_on(row["sentence"], trainings()[3:]).items() if n > 1}
