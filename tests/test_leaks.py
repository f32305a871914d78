"""Leaks between splits, and texts that are too long to train on."""

import json

import loading
import pytest
from conftest import run, write_jsonl

from asqp.data import leaks as searches
from asqp.data.check import problems
from asqp.data.datasets import SPLITS, load_dataset
from asqp.data.leaks import leaks
from asqp.data.quads import Example, Quad
from asqp.data.read import read_examples, texts_in
from asqp.errors import InputError
from asqp.plan.origins import data_warnings
from asqp.rewrite.augment import rewrite_all

TEA, SLOW = (Quad("tea", "drinks", "good", "positive"),), (Quad(None, "service", None, "negative"),)


def serious_leaks(path):
    found = problems(load_dataset(str(path)).splits)
    return {problem.kind: problem for problem in found if problem.serious and problem.kind.startswith("leak")}


def folder_of(folder, *splits):
    folder.mkdir()
    for name, rows in zip(SPLITS, splits, strict=True):
        write_jsonl(folder / f"{name}.jsonl", rows)
    return folder


@pytest.mark.parametrize(
    ("one", "other", "same_quads", "kind"),
    [
        ("Good tea!", "good tea ...", False, "near_duplicate"),
        ("The tea wasn't good", "The tea was n't good .", False, "near_duplicate"),
        ("The tea is good", "The tea is really good", True, "near_duplicate"),
        ("The tea is good", "The tea was good", True, "near_duplicate"),
        ("We sat by the window and had good tea", "We sat by the door and had good tea", False, "near_duplicate"),
        ("这家店的茶很好喝", "这家店的茶真好喝", True, "near_duplicate"),
        ("Their green tea is good", "As for their green tea , it is good", True, "rewording"),
        ("The tea is good", "The cake is good", False, None),
        ("Good tea", "Good tea at a fair price", True, None),
        ("My aunt found the tea good and strong", "Good tea is all that the place has", True, None),
        ("!!!", "???", True, None),
        ("Good tea", "good  tea", True, None),  # which is reported as an overlap
    ],
)
def test_what_counts_as_too_close(one, other, same_quads, kind):
    pair = [Example(one, TEA)], [Example(other, TEA if same_quads else SLOW)]
    for train, test in (pair, pair[::-1]):
        assert [leak.kind for leak in leaks({"train": train, "test": test})] == [kind] * bool(kind)


def test_near_duplicates_in_one_file_are_found_and_the_split_stays(sample, tmp_path, plan_of, tiny_t5):
    twins = {f"{example.text} Truly !": example for example in sample.train}
    path = loading.write("csv", [*sample.train, *(Example(t, e.quads) for t, e in twins.items())], tmp_path / "d.csv")
    dataset = load_dataset(str(path))
    side = {example.text: SPLITS.index(name) for name, its in dataset.splits.items() for example in its}
    pairs = [(text, twin.text) for text, twin in twins.items() if side[text] != side[twin.text]]
    expected = {max(pair, key=side.get) for pair in pairs if len(pair[1].split()) > 3}
    report = json.loads(run("data", "check", path, "--backbone", tiny_t5, "--json").stdout)
    assert len(expected) > 70 and expected <= {leak["text"] for leak in report["leaks"]} <= set(sum(pairs, ()))
    lines = path.read_text().splitlines()
    for each in (report["leaks"][0], report["leaks"][0]["other"]):
        assert each["text"] in lines[int(each["place"].rpartition(":")[2]) - 1]
    message = serious_leaks(path)["leak_near_duplicate"].message
    assert " of 48 in test" in message and " at 'd.csv:" in message and str(tmp_path) not in message
    assert any(message in line for line in data_warnings(plan_of(f"base: {{dataset: {path}, backbone: {tiny_t5}}}")))
    assert not leaks(sample.splits)


def with_reviews(kind, examples, path):
    """Four sentences to a review."""
    if kind == "xml":
        body = "".join(
            f'<Review rid="r{n // 4}">{loading.xml_sentence(example)}</Review>\n' for n, example in enumerate(examples)
        )
        path.write_text(f"<Reviews>\n{body}</Reviews>")
    elif kind == "csv":
        rows = (f'r{n // 4},"{e.text}",,{e.quads[0].category},,neutral\n' for n, e in enumerate(examples))
        path.write_text("Review ID,text,aspect,category,opinion,polarity\n" + "".join(rows))
    else:
        ids = [f"{100 + n // 4}:{n % 4}" if kind == "id" else n // 4 for n in range(len(examples))]
        write_jsonl(path, [example.to_json() | {kind: its} for its, example in zip(ids, examples, strict=True)])
    return path


@pytest.mark.parametrize("kind", ["csv", "xml", "review_id", "id"])
def test_sentences_of_one_review_are_found(sample, tmp_path, kind):
    path = with_reviews(kind, sample.dev, tmp_path / "d")
    dataset, review = load_dataset(str(path)), {example.text: n // 4 for n, example in enumerate(sample.dev)}
    train, dev, test = ([review[example.text] for example in its] for its in dataset.splits.values())
    expected = sum(n in train for n in dev) + sum(n in train + dev for n in test)
    assert serious_leaks(path)["leak_review"].cases == expected > 0


def test_a_folder_that_is_split_by_review_has_no_leak(sample, tmp_path):
    def rows(examples, first):
        return [example.to_json() | {"review_id": first + n // 4} for n, example in enumerate(examples)]

    parts = sample.train, sample.dev, sample.test
    assert not serious_leaks(folder_of(tmp_path / "apart", *map(rows, parts, (0, 60, 75))))
    assert serious_leaks(folder_of(tmp_path / "cut", *map(rows, parts, (0, 59, 75))))["leak_review"].cases == 4
    restarted = folder_of(tmp_path / "restarted", *map(rows, parts, (1, 1, 1)))
    assert [(p.kind, p.serious) for p in problems(load_dataset(str(restarted)).splits)] == [
        ("leak_review_number", False)
    ]
    status = write_jsonl(tmp_path / "status", [example.to_json() | {"review": "done"} for example in sample.train])
    assert not serious_leaks(status)


def test_the_output_of_rewrite_is_found_and_the_remedy_works(sample, tmp_path, plan_of, tiny_t5):
    source, joined = loading.write("jsonl", sample.train, tmp_path / "source"), tmp_path / "joined"
    rewrites = run("rewrite", source, "--mode", "bisada", "--teacher", "bundled").stdout
    joined.write_text(source.read_text() + rewrites)
    family = {row["text"]: row.get("source", row["text"]) for row in map(json.loads, joined.read_text().splitlines())}
    train, dev, test = ([family[e.text] for e in its] for its in load_dataset(str(joined)).splits.values())
    expected = sum(text in train for text in dev) + sum(text in train + dev for text in test)
    found = serious_leaks(joined)
    assert found["leak_rewrite"].cases == expected > 80 and "teacher: file:PATH" in found["leak_rewrite"].message
    unnamed = serious_leaks(loading.write("csv", read_examples(joined), tmp_path / "table"))
    assert 0.8 * expected < sum(problem.cases for problem in unnamed.values()) <= expected

    (tmp_path / "rewrites").write_text(rewrites)
    plan = plan_of(f"base: {{dataset: source, backbone: {tiny_t5}, augment: bisada, teacher: 'file:rewrites'}}")
    kept = plan.inputs.dataset("source").train
    assert not serious_leaks(source)
    assert rewrite_all(kept, "bisada", plan.inputs.teacher("file:rewrites")).covered > len(kept) / 2


def test_sentences_that_all_look_alike_are_not_compared_pair_by_pair(monkeypatch):
    class Counted(list):
        def __iter__(self):
            reads.append(1)
            return super().__iter__()

    class Sentence(searches._Sentence):
        def __init__(self, example):
            super().__init__(example)
            self.words = Counted(self.words)

    reads = []
    monkeypatch.setattr(searches, "_Sentence", Sentence)
    examples = [Example(f"the tea is good a{n} b{n} c{n}", TEA) for n in range(3000)]
    assert not leaks({"train": examples[:2000], "test": examples[2000:]})
    assert len(reads) < 20 * len(examples)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("good tea " * 2500, "5,000 words, over the limit of 2,000"),
        ("茶很好喝" * 1250, "2,500 words, over the limit of 2,000"),
        ("x" * 20_001, "20,001 characters, over the limit of 20,000"),
    ],
    ids=["words", "chinese", "characters"],
)
def test_a_long_row_is_refused_by_its_line_before_anything_runs(sample, tmp_path, plan_of, text, said):
    examples = [*sample.dev[:4], Example(text, SLOW), Example("good tea " * 1000, SLOW)]
    path = loading.write("jsonl", examples, tmp_path / "d.jsonl")
    with pytest.raises(InputError, match=f"d.jsonl:5: the text has {said}.*Such texts: 1"):
        plan_of(f"base: {{dataset: {path}}}")
    assert (done := run("data", "check", path)).exit_code == 2 and "d.jsonl:5" in done.stderr
    assert texts_in(path.read_bytes(), path, print)[4] == text and run("score", path, path).exit_code == 0


def test_a_row_beyond_the_backbones_positions_is_named(sample, tmp_path, tiny_t5):
    path = loading.write("jsonl", [*sample.dev[:9], Example("it is great " * 100, SLOW)], tmp_path / "d.jsonl")
    (model := tmp_path / "model").mkdir()
    for file in tiny_t5.iterdir():
        (model / file.name).write_bytes(file.read_bytes())

    def said(**limit):
        config = json.loads((tiny_t5 / "config.json").read_text())
        (model / "config.json").write_text(json.dumps(config | limit))
        return [
            line for line in run("data", "check", path, "--backbone", model).stdout.splitlines() if "tokens" in line
        ]

    assert said() == said(max_position_embeddings=301) == []
    (line,) = said(max_position_embeddings=300)
    assert line.startswith("Warning: Texts with more than the 300 tokens") and "at 'd.jsonl:10'." in line
