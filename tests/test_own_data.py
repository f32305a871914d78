"""A single file as a dataset: its split, its check, its first sweep file, and scoring another system on it."""

import json
import random
import runpy

import jsonschema
import loading
import pytest
import yaml
from conftest import ROOT, run, write_jsonl

from asqp.config.schema import sweep_schema
from asqp.config.spec import KEYS, Prune, Resources, Search, Wandb
from asqp.config.sweep_file import load_sweep
from asqp.data.datasets import load_dataset
from asqp.data.quads import Example, Quad
from asqp.data.read import read_examples
from asqp.data.split import split
from asqp.errors import InputError
from asqp.hardware import Hardware
from asqp.plan.origins import data_warnings
from asqp.plan.plan import make_plan
from asqp.plan.starter import Division, starter

T5 = "google-t5/t5-small"
TEA, COLD = Quad("tea", "drinks", "Good", "positive"), Quad(None, "food", "cold", "negative")


def saved(path, *examples):
    return write_jsonl(path, [Example(text, tuple(quads)).to_json() for text, *quads in examples])


def test_a_file_is_split_by_its_sentences_alone(sample, tmp_path):
    examples = sample.train + [Example(f" {example.text.upper()}", ()) for example in sample.train[:100]]
    parts = split(examples)
    texts = [{example.text.strip().lower() for example in part} for part in parts]
    assert [len(part) for part in texts] == [192, 24, 24] and len(set.union(*texts)) == 240
    assert sum(map(len, parts)) == 340
    assert list(map(set, split(random.Random(0).sample(examples, 340)))) == list(map(set, parts))
    assert not set(split(examples + sample.dev)[1]) & set(parts[2])
    one, other = (load_dataset(str(loading.write(kind, sample.train, tmp_path / kind))) for kind in ("xlsx", "acos"))
    assert one.digests == other.digests and one.categories == sample.categories
    assert one.digests["dev"] == "c6f91192a767f4b4783355f6"  # a change would move stored sweeps' sentences
    with pytest.raises(InputError, match="three different sentences"):
        load_dataset(str(saved(tmp_path / "few", ("Good tea", TEA), ("good tea", TEA), ("Bad", TEA))))


def test_the_check_counts_what_is_there_and_what_is_wrong(tmp_path, plan_of):
    (folder := tmp_path / "data").mkdir()
    saved(
        folder / "train.jsonl",
        ("Good tea", TEA, TEA),
        ("Good tea", COLD),
        ("茶很好喝", TEA._replace(category="Drinks")),
    )
    saved(folder / "dev.jsonl", ("good  tea",))
    saved(folder / "test.jsonl", ("So cold", COLD._replace(category="room")))
    found = json.loads(run("data", "check", folder, "--backbone", T5, "--json").stdout)
    assert (found["sentences"], found["quads"], found["implicit_aspects"], found["splits"]["dev"]["quads"]) == (
        5,
        5,
        2,
        0,
    )
    assert found["polarities"] == {"positive": 3, "negative": 2} and found["categories"]["drinks"] == 2
    assert found["unreadable_share"] == pytest.approx(4 / 31)
    assert {problem["kind"]: problem["cases"] for problem in found["problems"]} == {
        "missing_terms": 3,
        "repeated_sentences": 1,
        "differing_labels": 1,
        "repeated_quads": 1,
        "overlap_train_dev": 1,
        "unseen_categories": 1,
        "category_spellings": 1,
        "few_sentences": 1,
        "unreadable": 4,
    }
    shown = run("data", "check", folder, "--backbone", T5).stdout
    serious = [line.removeprefix("Warning: ") for line in shown.splitlines() if line.startswith("Warning")]
    plan = plan_of(f"base: {{dataset: {folder}, backbone: {T5}}}")
    assert len(serious) == 7 and [line.split(": ", 2)[2] for line in data_warnings(plan)] == serious
    assert "No problem was found" in run("data", "check", "sample", "--backbone", T5).stdout


def test_polarities_are_mapped_by_every_command_and_by_a_sweep_file(sample, tmp_path, plan_of):
    path = loading.write("csv", [*sample.dev, Example("Hm", (TEA._replace(polarity="conflict"),))], tmp_path / "d.csv")
    for command in (["data", "convert", path], ["score", path, path], ["rewrite", path, "--mode", "hard", "--dry-run"]):
        assert (done := run(*command)).exit_code == 2 and "--polarity conflict=skip" in done.stderr
        assert (done := run(*command, "--polarity", "conflict=skip")).exit_code == 0 and "skipped" in done.stderr
    assert run("data", "convert", path, "--polarity", "conflict=maybe").exit_code == 2
    (tmp_path / "again").write_text(
        run("data", "convert", path, "--polarity", "conflict=skip", "--format", "csv").stdout
    )
    assert read_examples(tmp_path / "again") == [*sample.dev, Example("Hm")]
    assert "skipped" in plan_of(f"base: {{dataset: {path}}}\npolarities: {{conflict: skip}}").notes[-1]
    with pytest.raises(InputError, match=r"polarities\.conflict: .*Did you mean 'neutral'"):
        plan_of("polarities: {conflict: neutrl}")


@pytest.mark.parametrize("name", ["my: reviews #1.xlsx", "sample", "~", "é\n.csv"])
def test_init_writes_a_sweep_file_that_finds_its_data(sample, tmp_path, name):
    data, file = loading.write("xlsx", sample.train, tmp_path / name), tmp_path / "sweep.yaml"
    done = run("init", data, "--to", file, "--polarity", "so so=neutral")
    if "\n" in name:
        assert done.exit_code == 2 and not file.exists()
        return
    plan = make_plan(load_sweep(file, 0))
    assert len(plan.inputs.dataset(plan.runs[0].cell.settings.dataset).train) == 168  # of the first of five folds
    assert plan.spec.polarities == {"so so": "neutral"}
    jsonschema.validate(yaml.safe_load(file.read_text()), json.loads((tmp_path / "sweep.schema.json").read_text()))
    before = file.read_text()
    assert run("init", "sample", "--to", file).exit_code == 2 and file.read_text() == before


def test_the_first_sweep_file_follows_the_hardware_the_size_and_the_script(sample, tmp_path, t5_tokenizer):
    def base(examples, gpus=0):
        dataset = load_dataset(str(loading.write("jsonl", examples, tmp_path / "d")))
        return yaml.safe_load(starter("a", "d", dataset, Hardware(2, gpus, 10**10), {}))["base"]

    small, large = base(sample.train), base([Example(f"Good tea {n}", (TEA,)) for n in range(3000)])
    assert (small["backbone"], small["order"], large["order"]) == (T5, "dlo", "dlo-random")
    assert large["epochs"] == 1 < small["epochs"] < base(sample.train, 1)["epochs"]
    assert base([Example(f"茶很好喝{n}", (COLD,)) for n in range(30)])["backbone"] == "google/mt5-small"


@pytest.mark.parametrize(("gpus", "folds", "rungs"), [(0, None, (0.5, 0.75)), (1, 5, (0.5, 0.75)), (0, 5, ())])
def test_the_first_sweep_file_prunes_if_it_has_several_cells(sample, tmp_path, t5_tokenizer, gpus, folds, rungs):
    data = loading.write("jsonl", sample.train, tmp_path / "d")
    text = starter("a", str(data), sample, Hardware(2, gpus, 10**10), {}, division=Division(folds, None, sample))
    (tmp_path / "sweep.yaml").write_text(text)
    spec = load_sweep(tmp_path / "sweep.yaml", gpus).spec
    assert spec.prune.rungs == rungs and (spec.prune.rule == "wilcoxon") == (len(spec.axes["lr"]) > 1)


def test_the_schema_and_the_docs_tables_follow_the_declarations():
    for path, text in runpy.run_path(ROOT / "docs/write_tables.py")["written_files"]().items():
        assert path.read_text() == text, "run: python docs/write_tables.py"
    assert run("schema").stdout == (ROOT / "sweeps/sweep.schema.json").read_text()


def test_the_schema_takes_every_shipped_sweep_and_knows_every_key():
    schema = sweep_schema()
    jsonschema.Draft7Validator.check_schema(schema)
    for path in ROOT.glob("sweeps/*.yaml"):
        jsonschema.validate(yaml.safe_load(path.read_text()), schema)
    assert schema["properties"].keys() == {*KEYS, "profiles"}
    for key, kind in {"prune": Prune, "resources": Resources, "search": Search, "wandb": Wandb}.items():
        assert schema["definitions"][f"key-{key}"]["anyOf"][0]["properties"].keys() == kind.__dataclass_fields__.keys()
    for wrong in ("base: {top_k: 30}", "axes: {order: [dol]}", "base: {lr: fast}", "profiles: {cpu: {seed: [1]}}"):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(yaml.safe_load(f"name: a\n{wrong}"), schema)


@pytest.mark.parametrize("kind", ["csv", "lists", "pyabsa", "xlsx"])
def test_another_systems_predictions_are_scored_by_element_and_category(tmp_path, kind):
    gold = saved(tmp_path / "gold", ("Good tea , cold", TEA, COLD), ("Hello",), ("Good tea", TEA))
    predicted = [
        Example("good tea, cold", (TEA, COLD._replace(polarity="mixed"))),
        Example("Hello", (COLD._replace(category="room"),)),
        Example("Good tea", ()),
    ]
    found = json.loads(run("score", gold, loading.write(kind, predicted, tmp_path / "theirs"), "--json").stdout)
    assert (found["hits"], found["predicted"], found["gold"], found["f1"]) == (1, 3, 3, pytest.approx(100 / 3))
    assert {name: row["hits"] for name, row in found["elements"].items()} == dict(
        zip(Quad._fields, (2, 2, 2, 1), strict=True)
    )
    assert [(name, round(row["f1"]), row["gold"]) for name, row in found["categories"].items()] == [
        ("drinks", 67, 2),
        ("food", 0, 1),
        ("room", 0, 0),
    ]


def test_files_are_paired_by_text_and_refused_if_a_sentence_is_missing(tmp_path):
    gold = saved(tmp_path / "gold", ("a", TEA), ("b", COLD), ("c",))
    swapped, short = (
        saved(tmp_path / "swapped", ("a", TEA), ("c",), ("b", COLD)),
        saved(tmp_path / "short", ("a",), ("c",)),
    )
    assert "f1         100.00" in (done := run("score", gold, swapped)).stdout and "paired by their text" in done.stderr
    assert run("score", gold, swapped, "--by-position").stdout.startswith("precision   50.00\n")
    assert (done := run("score", gold, short)).exit_code == 2 and "short:2: the files part here" in done.stderr
    repeating = saved(tmp_path / "repeating", ("a", TEA), ("b", COLD), ("a", TEA))
    done = run("score", repeating, loading.write("csv", read_examples(repeating), tmp_path / "table"))
    assert "f1         100.00" in done.stdout and "scored once" in done.stderr
