"""The settings `unlabelled` and `labeller`."""

import json
from pathlib import Path

import pytest
from chat_server import Reply, completion
from conftest import f1_by_hand, report_rows, run, stored_rows, write_jsonl

from asqp.data.leaks import resembling
from asqp.data.quads import Example, Quad
from asqp.data.subsets import training_subset
from asqp.errors import InputError
from asqp.labelling.labels import Labelled
from asqp.labelling.sheet import sheet_lines
from asqp.store.store import END

#: A lexicon of opinions with a head start. It is surer of a frequent quad, and writes down what it is trained on.
RECORDING = """
import json, random
from collections import Counter
import asqp
from asqp.data.datasets import load_dataset

@asqp.register("recording")
class Recording(asqp.Method):
    def train(self, examples, until):
        pairs = [quad._replace(aspect=None) for example in examples for quad in example.quads if quad.opinion]
        pairs += [quad for example in load_dataset("sample").train for quad in example.quads * 2 if not quad.aspect]
        chance = random.Random(self.seed)
        self.known = {quad: n for quad, n in Counter(pairs).items() if self.seed == 1 or chance.random() < 0.6}
        with open("trainings.jsonl", "a") as file:
            known = [[*quad, n] for quad, n in self.known.items()]
            print(json.dumps({"rows": [example.to_json() for example in examples], "known": known}), file=file)

    def predict(self, texts):
        return [[quad for quad in self.known if f" {quad.opinion} " in f" {text} "] for text in texts]

    def confidence(self, texts, quads):
        return [1.0 if self.known[quad] > 1 else 0.5 for quad in quads]

    def save(self, folder):
        (folder / "known.json").write_text(json.dumps([[*quad, n] for quad, n in self.known.items()]))

    def load(self, folder):
        self.known = {asqp.Quad(*quad): n for *quad, n in json.loads((folder / "known.json").read_text())}
"""
BASE = "base: {dataset: sample, method: recording, fraction: 0.5, attack: none, unlabelled: rest}"


@pytest.fixture
def sweep(lexicon_sweep):
    Path("lexicon.py").write_text(RECORDING)
    return lambda *changes, text="", **keywords: lexicon_sweep(
        f"{BASE}\n{text}", *(each if each.startswith("--") else f"--set={each}" for each in changes), **keywords
    )


@pytest.fixture
def halves(sample):
    """The labelled sentences of seed 1, and the pool."""
    own = training_subset(sample.train, 0.5, 1)
    close = resembling([e.text for e in sample.train], [e.text for e in (*sample.dev, *sample.test)])
    return own, [example for example in sample.train if example not in own and example.text not in close]


def trainings():
    return list(map(json.loads, Path("trainings.jsonl").read_text().splitlines()))


def added(training):
    """The sentences after the 120 labelled ones."""
    return {row["text"]: {tuple(quad.values()) for quad in row["quads"]} for row in training["rows"][120:]}


def found_by(teacher, text):
    return {tuple(quad): n for *quad, n in teacher["known"] if f" {quad[2]} " in f" {text} "}


def test_the_run_labels_the_rest_and_a_new_model_trains_on_what_it_is_sure_of(sweep, halves):
    done = sweep(text="axes: {unlabelled: [null, rest], label_confidence: [0.5, 0.7]}")
    (own, pool), (teacher, *students) = halves, trainings()
    assert len(students) == 2 and all(each["rows"][:120] == [e.to_json() for e in own] for each in students)
    labels = {example.text: found_by(teacher, example.text) for example in pool}
    for student, row, least in zip(students, report_rows("labelling"), (1, 2), strict=True):
        kept = {text: set(quads) for text, quads in labels.items() if quads and min(quads.values()) >= least}
        assert added(student) == kept and 0 < len(kept) < len(pool)
        assert (float(row["pool"]), float(row["kept"])) == (len(pool), len(kept))
        pairs = [
            {
                "gold": e.to_json()["quads"],
                "predicted": [Quad(*quad)._asdict() for quad in labels[e.text]],
                "text": e.text,
            }
            for e in pool
        ]
        assert float(row["all_f1"]) == pytest.approx(f1_by_hand(pairs))
        assert float(row["kept_f1"]) == pytest.approx(f1_by_hand([pair for pair in pairs if pair["text"] in kept]))
    assert len(added(students[0])) > len(added(students[1]))
    assert "also trains on model-labelled sentences" in done.stdout and "Model-labelled sentences" in done.stdout


def test_an_ensemble_teaches_one_model(sweep, halves):
    sweep("ensemble=3", "label_confidence=0.6")
    *teachers, student = trainings()
    votes = {e.text: [quad for teacher in teachers for quad in found_by(teacher, e.text)] for e in halves[1]}
    agreed = {text: {quad for quad in quads if quads.count(quad) > 1} for text, quads in votes.items()}
    assert len(teachers) == 3 and added(student) == {text: quads for text, quads in agreed.items() if quads}
    assert len(list(Path("runs").rglob("*.pt"))) == 1 and run("export", "--to", "model").exit_code == 0
    assert Path("model/known.json").exists() and "model-labelled" in Path("model/README.md").read_text()


def test_the_hidden_labels_change_nothing_but_the_reported_quality(sweep, sample, halves):
    sweep()
    (honest,), quality = report_rows("results"), report_rows("labelling")[0]["kept_f1"]
    Path("other").mkdir()
    wrong = (Quad(None, sample.categories[0], None, "neutral"),)
    train = [example if example in halves[0] else Example(example.text, wrong) for example in sample.train]
    for split, examples in (sample.splits | {"train": train}).items():
        write_jsonl(Path(f"other/{split}.jsonl"), [example.to_json() for example in examples])
    sweep("dataset=other")
    assert trainings()[2:] == trainings()[:2]
    assert stored_rows(report_rows("results")[0]["key"]) == stored_rows(honest["key"])
    assert float(report_rows("labelling")[0]["kept_f1"]) == 0 < float(quality)


def test_a_file_of_reviews_is_split_and_loses_what_resembles_dev_or_test(sweep, sample, halves):
    long = [example.text for example in sample.test if len(example.text.split()) > 6]
    leaks = [sample.dev[0].text.upper(), long[0].replace(" .", "!"), f"Honestly {long[1]}", long[2].partition(" ")[2]]
    opinion = next(quad.opinion for example in halves[0] for quad in example.quads if quad.opinion)
    review = f"Their zither was {opinion} today. So was the {opinion} harp, I thought."
    Path("reviews.txt").write_text("\n".join([*leaks, halves[0][0].text, review, review, ""]))
    sweep("unlabelled=reviews.txt", "label_confidence=0")
    assert [text.replace(" .", ".").replace(" ,", ",") for text in added(trainings()[-1])] == review.replace(
        ". ", ".\n"
    ).splitlines()
    (row,) = report_rows("labelling")
    assert (row["pool"], row["held_out"], row["kept_f1"]) == ("2.0", "4.0", "")

    Path("reviews.txt").write_text("\n".join(leaks))
    assert "has no sentence beside" in sweep("unlabelled=reviews.txt", status=2).stderr
    assert "cannot be read" in sweep("unlabelled=revues.txt", status=2).stderr


def test_a_pools_sentences_are_left_out_of_other_test_sets(sweep, halves):
    write_jsonl(Path("other.jsonl"), [example.to_json() for example in halves[1][:7]])
    sweep(text="axes: {unlabelled: [null, rest]}\ntest_on: [other.jsonl]")
    assert [row["overlap"] for row in report_rows("transfer")] == ["0", "7"]


def test_a_file_labels_and_its_faults_are_counted(sweep, halves):
    first, second, third, *_ = (e for e in halves[1] if len(e.quads) == 1 and e.quads[0].aspect)
    quad = second.quads[0]
    faulty = quad, quad._replace(aspect="zither"), quad._replace(category="weather"), quad._replace(polarity="mixed")
    shouting = third.quads[0]._replace(aspect=third.quads[0].aspect.upper(), category=third.quads[0].category.upper())
    rows = first, Example(second.text, faulty), Example(third.text, (shouting,))
    write_jsonl(Path("labels.jsonl"), [example.to_json() for example in rows])
    done = sweep("labeller=file:labels.jsonl")
    (student,) = trainings()
    assert added(student) == {example.text: set(example.quads) for example in (first, second, third)}
    assert (report_rows("labelling")[0]["rejected"], report_rows("labelling")[0]["kept_f1"]) == ("3.0", "100.0")
    assert all(f"{why}: 1" in done.stdout for why in ("not in the sentence", "unknown category", "unknown polarity"))

    write_jsonl(Path("labels.jsonl"), [Example("Nothing of the pool .").to_json()])
    assert "labels none of the" in sweep("labeller=file:labels.jsonl", status=2).stderr


def test_a_language_model_labels_from_examples_of_the_subset_alone(sweep, server, sample, halves):
    (own, pool), truth = halves, {example.text: example for example in sample.train}

    def answer(request):
        example = truth[json.loads(request["messages"][-1]["content"])["sentence"]]
        return Reply(completion(json.dumps({"quads": example.to_json()["quads"]})))

    server.answer = answer
    changes = "labeller=api:big", "label_shots=5"
    assert f"Labels: {len(pool)} requests" in sweep(*changes, "--dry-run").stdout and not server.requests
    sweep(*changes, text="axes: {ensemble: [1, 2]}")
    assert len(server.requests) == len(pool) and len(trainings()) == 2
    assert added(trainings()[0]) == added(trainings()[1]) == {e.text: set(e.quads) for e in pool if e.quads}
    shown = {json.loads(m["content"])["sentence"] for r in server.requests for m in r["messages"][1:-1:2]}
    assert len(shown) == 5 and shown <= {example.text for example in own}

    for file in Path("runs/store/labels").iterdir():
        file.write_text("damaged")
    sweep(*changes, "ensemble=3")
    assert len(server.requests) == len(pool) and added(trainings()[-1]) == added(trainings()[0])


def test_settings_without_an_effect_are_pointed_out(plan_of):
    assert any("has no effect" in note for note in plan_of("base: {dataset: sample, unlabelled: rest}").notes)
    assert any("has no effect" in note for note in plan_of("base: {dataset: sample, labeller: 'api:big'}").notes)
    with pytest.raises(InputError, match="labeller takes self, api:MODEL or file:PATH"):
        plan_of("base: {dataset: sample, labeller: gpt}")


def test_labels_that_are_decoded_otherwise_train_another_model(plan_of):
    plan = plan_of(
        "base: {dataset: sample, fraction: 0.5}\naxes: {unlabelled: [null, rest], beams: [1, 2]}\nseeds: [1]"
    )
    plain, _, greedy, searched = plan.runs
    assert greedy.training_key != searched.training_key and greedy.members == searched.members == (plain.training_key,)


@pytest.mark.slow
def test_a_t5_teaches_another_with_scored_orders_rungs_and_the_best_epoch(launcher, tmp_path, sample):
    write_jsonl(tmp_path / "pool.jsonl", [example.to_json() for example in sample.train[:8]])
    changes = "fraction=0.03", "unlabelled=pool.jsonl", "order=ilo", "top_k=2", "votes=true", "label_confidence=0"
    changes += "epochs=3", "select=best-dev", "dataset=sample"
    assert launcher("prune: {rungs: [0.5]}", *changes) == {"finished": 1}, launcher.said
    (student,) = launcher.plan("", *changes).runs
    end = launcher.store.measurements(student.key)[END]
    assert [member["key"] for member in json.loads(end["members"])] == list(student.members)
    assert end["train_sentences"] > 7 and end["train_examples"] > 2 * 3 * end["train_sentences"]


def test_a_model_that_an_earlier_launch_kept_stays_when_it_only_labels(sweep):
    sweep("unlabelled=null")
    (weights,) = Path("runs").rglob("*.pt")
    sweep()
    assert weights.exists() and len(trainings()) == 2


def test_labelling_models_that_are_kept_are_not_outdated(sweep):
    sweep("keep_weights=all")
    assert "earlier launches" not in run("clean").stderr and "not compared" not in run("export", "--to", "m").stderr


@pytest.mark.parametrize("values", ["[rest, null]", "[null, rest]"])
def test_under_pruning_the_labelling_model_trains_once(sweep, values):
    sweep(text=f"axes: {{unlabelled: {values}}}\nprune: {{rungs: [0.5], keep: 1}}")
    assert [len(training["rows"]) for training in trainings()].count(120) == 2  # to the rung, and on to the end


def test_a_review_is_held_out_for_any_of_its_sentences():
    held_out = ["the soup was far too thin .", "Got a date ? Go here !"]
    reviews = ["we came at noon . the soup was far too thin . never again", "Got a date?", "We came at noon. Fine."]
    assert resembling(reviews, held_out) == set(reviews[:2])


def test_a_file_that_labels_its_own_reviews_loses_none_and_is_not_its_own_truth(sweep):
    zither, harp = (
        Quad("zither", "ambience general", "isn\u2019t loud", "positive"),
        Quad("harp", "ambience general", "dull", "negative"),
    )
    write_jsonl(
        Path("own.jsonl"),
        [Example("The zither isn\u2019t loud. A harp played, and was dull.", (harp, zither)).to_json()],
    )
    sweep("unlabelled=own.jsonl", "labeller=file:own.jsonl")
    first, second = added(trainings()[0]).values()
    assert [quad[0] for quad in first] == ["zither"] and second == {harp}

    sheet = "".join(sheet_lines([Labelled("A dull harp .", {harp: 1}, 1, [])], "api:big"))
    Path("sheet.csv").write_text(sheet.replace(",origin", ",Labelled by"))
    write_jsonl(Path("true.jsonl"), [Example("A dull harp .", (harp,)).to_json()])
    for pool, labels, score in (
        ("true.jsonl", "sheet.csv", "100.0"),
        ("true.jsonl", "true.jsonl", ""),
        ("sheet.csv", "true.jsonl", ""),
    ):
        sweep(f"unlabelled={pool}", f"labeller=file:{labels}", f"--seeds={len(pool + labels + pool)}")
        assert report_rows("labelling")[0]["kept_f1"] == score
