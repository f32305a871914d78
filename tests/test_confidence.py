"""Each quad's confidence, `predict --min-confidence`, and `predict --keep`."""

import csv
import datetime
import io
import json
import math
from pathlib import Path

import openpyxl
import pytest
import torch
from conftest import run, write_jsonl

import asqp
from asqp.model.confidence import log_probabilities, quad_probabilities
from asqp.targets.templates import template_for


@pytest.mark.parametrize("engine", ["plain", "auto", "static"])
def test_log_probabilities_are_those_of_transformers(t5_run, engine):
    own = t5_run(engine, recipe="paper")
    texts = [example.text for example in own.examples[:3]]
    outputs = [own.codec.target(example.quads, "at-ot-ac-sp") for example in own.examples[:3]]
    found = log_probabilities(own.backbone, own.codec, texts, texts, outputs)
    for text, output, logs in zip(texts, outputs, found, strict=True):
        loss = own.backbone.model(torch.tensor([own.codec.source(text)]), labels=torch.tensor([output])).loss
        assert sum(logs) == pytest.approx(-loss.item() * len(output), rel=1e-4)


@pytest.mark.parametrize(("order", "fast"), [("at-ot-ac-sp", True), ("sp-ot-ac-at", False), ("gas", False)])
def test_a_quad_has_its_own_tokens_and_the_separator_before_it(t5_run, sample, order, fast):
    codec = t5_run("plain").backbone.codec(template_for("markers", order), sample.categories, fast)
    quads = next(example.quads for example in sample.train if len(example.quads) == 3)
    output, ends = codec.target(quads, order), [len(codec.target(quads[:n], order)) - 1 for n in (1, 2, 3)]
    found = quad_probabilities(codec, output, [-0.1] * len(output), 3)
    slack = 1e-6 + (order == "gas")  # whose separator shares a token with the bracket before it
    assert [math.log(each) / -0.1 for each in found] == pytest.approx(
        [ends[0], ends[1] - ends[0], ends[2] - ends[1]], abs=slack
    )
    assert quad_probabilities(codec, output[:-4], [-0.1] * len(output), 2) == found[:2]  # one that was cut off


@pytest.mark.parametrize("constrained", ["false", "true"])
def test_the_card_says_what_a_threshold_does_on_dev(launcher, tmp_path, tiny_data, constrained):
    launcher("", "epochs=30", "eval_limit=null", "dropout=0", f"constrained={constrained}")
    model = tmp_path / "model"
    assert run("export", launcher.workdir, "--to", model).exit_code == 0
    table = (model / "README.md").read_text().partition("## Confidence")[2].partition("## Settings")[0]
    rows, sizes = [line.strip("| ").split(" | ") for line in table.splitlines() if line.startswith("| 0")], []
    for least, size, _, recall, _ in rows:
        output = tmp_path / f"{least}.jsonl"
        run("predict", model, tiny_data / "dev.jsonl", "--as-is", "--min-confidence", least, "--to", output)
        found = asqp.score(tiny_data / "dev.jsonl", output)
        assert (found.predicted, f"{found.recall:.2f}") == (int(size), recall)
        lines = map(json.loads, output.read_text().splitlines())
        assert all(float(least) <= quad["confidence"] <= 1 for line in lines for quad in line["quads"])
        sizes.append(found.predicted)
    assert len(rows) == 5 and len(set(sizes)) > 2
    assert "not a confidence" in run("predict", model, "--min-confidence", "50").stderr


@pytest.fixture
def predict(lexicon_sweep):
    lexicon_sweep("base: {dataset: sample, method: lexicon, attack: none}")
    run("export", "--to", "model")
    return lambda *arguments, **options: run("predict", "model", "--plugin", "lexicon.py", *arguments, **options)


def test_columns_are_carried_to_the_output(predict):
    texts = ["The service was slow and the food was great.", "", "Hm.", "Hm."]
    rows = [["007", text, datetime.date(2026, 1, n), "=A1"] for n, text in enumerate(texts, 1)]
    header = ["ID", "Review", "Date", "category"]
    with Path("new.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    book = openpyxl.Workbook()
    for row in (header, *rows):
        book.active.append(row)
        book.active.cell(book.active.max_row, 4).data_type = "s"
    book.save("new.xlsx")
    write_jsonl(Path("new.jsonl"), [dict(zip(header, map(str, row), strict=True)) for row in rows])

    outputs = {predict(f"new.{kind}", "--keep", "all", "--format", "csv").stdout for kind in ("csv", "xlsx", "jsonl")}
    found = list(csv.DictReader(io.StringIO(outputs.pop())))
    assert not outputs and list(found[0])[:5] == ["number", "ID", "Date", "input_category", "text"]
    assert [(row["ID"], row["Date"][-1], row["input_category"]) for row in found] == [
        ("007", n, "'=A1") for n in "1234"
    ]
    assert found[0]["confidence"] == "1.0" and found[0]["category"] == "food quality"

    lines = predict("--keep", "date, id", input=Path("new.csv").read_bytes()).stdout.splitlines()
    assert json.loads(lines[3]) == {"date": "2026-01-04", "id": "007", "text": "Hm.", "quads": []}
    typed = predict("--keep", "id", input='{"id": 7, "text": "Hm."}\n{"text": "So."}\n').stdout
    assert [json.loads(line)["id"] for line in typed.splitlines()] == [7, None]

    Path("sheet.csv").write_text(
        "id,text,aspect,category,opinion,polarity\n" + "".join(f"{n},Hm.,,a,,pos\n" for n in "112")
    )
    assert [
        list(json.loads(line).values())[:2] for line in predict("sheet.csv", "--keep", "all").stdout.splitlines()
    ] == [
        ["1", "Hm."],
        ["2", "Hm."],
    ]
    assert list(json.loads(predict("--keep", "all", input="a,a,text\n1,2,Hm.\n").stdout))[:2] == ["a", "a_2"]
    assert predict("new.csv", "--keep", "id,review").exit_code == 0
    missing = predict("new.csv", "--keep", "dates", "--to", "out.csv")
    assert missing.exit_code == 2 and "Did you mean 'Date'?" in missing.stderr and not Path("out.csv").exists()
    assert "leave --keep out" in predict("--keep", "id", input="Fine.\n").stderr
