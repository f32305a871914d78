"""From a sweep to a folder, and from the folder to quads."""

import csv
import io
import json
import shutil
import subprocess
import sys
from unicodedata import normalize

import pytest
import torch
from conftest import ROOT, run
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer, T5Config

import asqp
from asqp.config.sweep_file import load_sweep
from asqp.data.datasets import load_dataset
from asqp.data.style import Style, style_of
from asqp.data.texts.pieces import pieces
from asqp.errors import InputError
from asqp.executors.in_process import InProcessExecutor
from asqp.export.choose import choose
from asqp.hardware import local_hardware
from asqp.launcher.launch import launch
from asqp.plan.plan import make_plan
from asqp.predict.feed import arrivals
from asqp.store import open_store

BASE = "order: dlo-random, batch_size: 9, lr: 1e-2, attack: none, dropout: 0"
FAST = "recipe: fast, freeze_embeddings: false"


def swept(folder, backbone, data, base, more="seeds: [1]"):
    """Gives the work directory."""
    shutil.copytree(backbone, folder / "backbone")
    (folder / "s.yaml").write_text(f"name: s\nbase: {{dataset: {data}, backbone: ./backbone, {BASE}, {base}}}\n{more}")
    launch(make_plan(load_sweep(folder / "s.yaml", 0)), folder / "runs", local_hardware(), executor=InProcessExecutor)
    return folder / "runs"


def exported_alone(workdir):
    """The folder, the choice and the run's test rows, once the work directory and the backbone are gone."""
    choice, model = choose(workdir), workdir.with_name("model")
    assert run("export", workdir, "--to", model).exit_code == 0
    (key,) = [path.name for path in workdir.glob("store/runs/*") if _scores(workdir, path.name) == choice.measurement]
    rows = [row for row in open_store(workdir).predictions(key) if row["split"] == "test"]
    shutil.rmtree(workdir)
    shutil.rmtree(workdir.with_name("backbone"))
    return model, choice, rows


def _scores(workdir, key):
    return open_store(workdir).measurements(key)[1.0]


@pytest.fixture(scope="module")
def exported(tmp_path_factory, tiny_t5, tiny_data):
    more = "axes: {epochs: [1, 60]}\nseeds: [1, 2]"
    return exported_alone(swept(tmp_path_factory.mktemp("export"), tiny_t5, tiny_data, f"{FAST}, votes: true", more))


def test_the_best_run_by_dev_is_exported_with_its_card(exported):
    model, choice, rows = exported
    assert choice.settings.epochs == 60 and choice.measurement["scores"]["test_f1"] > 70
    assert choice.scores[choice.seed]["dev_f1"] == max(scores["dev_f1"] for scores in choice.scores.values())
    assert all(len(row["confidence"]) == len(row["predicted"]) for row in rows)
    card = (model / "README.md").read_text()
    assert f"{choice.measurement['scores']['test_f1']:.2f} |" in card and "epochs: 60" in card
    assert (model / "model.safetensors").exists()
    assert not any(
        str(model.parent.parent) in path.read_text() for path in (*model.glob("*.json"), model / "README.md")
    )


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["votes", "free", "flan-lora", "qwen2"])
def test_it_stands_alone_and_scores_what_the_sweep_reported(exported, tmp_path, tiny_t5, tiny_data, tiny_decoder, kind):
    backbone = tiny_decoder(kind) if kind == "qwen2" else tiny_t5
    if kind == "flan-lora":
        config = T5Config.from_pretrained(tiny_t5).to_diff_dict() | {"tie_word_embeddings": False}
        flan = AutoModelForSeq2SeqLM.from_config(T5Config.from_dict(config | {"scale_decoder_outputs": False}))
        flan.lm_head.weight = torch.nn.Parameter(torch.randn_like(flan.shared.weight))
        flan.save_pretrained(backbone := shutil.copytree(tiny_t5, tmp_path / "flan"))
    bases = {
        "free": "epochs: 30, beams: 2",
        "flan-lora": "recipe: fast, lora: 16, epochs: 30",
        "qwen2": "recipe: fast, lora: 16, epochs: 15, constrained: true, gradient_checkpointing: false",
    }
    model, choice, rows = (
        exported if kind == "votes" else exported_alone(swept(tmp_path, backbone, tiny_data, bases[kind]))
    )

    auto = AutoModelForCausalLM if kind == "qwen2" else AutoModelForSeq2SeqLM
    plain, report = auto.from_pretrained(model, output_loading_info=True)
    assert not any(report.values())
    assert plain.generate(
        **AutoTokenizer.from_pretrained(model)("Good tea", return_tensors="pt"), max_new_tokens=3
    ).numel()

    test, output = tiny_data / "test.jsonl", tmp_path / "predicted.jsonl"
    assert run("predict", model, test, "--to", output).exit_code == 0
    assert any(quad for row in rows for quad in row["predicted"])
    for row, found in zip(rows, map(json.loads, output.read_text().splitlines()), strict=True):
        quads = [
            quad and {name: quad[name] for name in list(quad)[:4]}
            for quad in found["quads"] + found.get("rejected", [])
        ]
        assert set(map(str, quads)) == set(map(str, row["predicted"]))
    assert json.loads(run("score", test, output, "--json").stdout)["f1"] == choice.measurement["scores"]["test_f1"]


def test_an_export_that_cannot_be_right_is_refused(tmp_path, tiny_t5, tiny_data):
    other = shutil.copytree(tiny_data, tmp_path / "other")
    workdir = swept(
        tmp_path, tiny_t5, tiny_data, "epochs: 1, eval_limit: 1", f"seeds: [1]\ninclude: [{{dataset: {other}}}]"
    )

    def refusal(*more):
        done = run("export", workdir, "--to", tmp_path / "model", *more)
        assert done.exit_code == 2
        assert not list(tmp_path.glob("*model*"))
        return done.stderr

    assert "say which dataset" in refusal()
    assert "exists already" in refusal("--dataset", other, "--to", other)
    (weights := choose(workdir, dataset=str(other)).weights).write_bytes(weights.read_bytes()[:-100])
    assert "damaged" in refusal("--dataset", other)
    (tmp_path / "backbone/more.txt").write_text("changed")
    assert "backbone has changed" in refusal("--dataset", other)
    weights.unlink()
    assert "were not kept" in refusal("--dataset", other)
    earlier = shutil.copytree(ROOT / "tests/released/0.2.0/workdir", tmp_path / "earlier")
    (earlier / "sweeps/stored").mkdir(parents=True)
    with pytest.raises(InputError, match="Launch it again"):
        choose(earlier)


def test_raw_text_gives_its_own_words_and_their_offsets(exported, tiny_data):
    model, examples = asqp.load(exported[0]), load_dataset(str(tiny_data)).train
    raw = [example.text.replace(" .", ".").replace(" ,", ",").replace(" n't", "n't") for example in examples]
    texts = [*raw, "", " \n", "  ".join(raw * 3), "word " * 2000]
    *singles, empty, blank, joined, endless = reviews = model.predict(iter(texts))
    assert [review.text for review in reviews] == texts and empty.quads == blank.quads == []
    expected = model.predict([example.text for example in examples], as_is=True)
    assert [[q.category for q in r.quads] for r in singles] == [[q.category for q in r.quads] for r in expected]
    assert joined.pieces >= 30 and endless.pieces >= 50
    assert {quad[:4] for quad in joined.quads} >= {quad[:4] for review in singles[:3] for quad in review.quads} != set()
    for review in reviews:
        for quad in review.quads:
            assert 0.5 < quad.confidence <= 1
            for term, span in ((quad.aspect, quad.aspect_span), (quad.opinion, quad.opinion_span)):
                assert term == (span and review.text[span[0] : span[1]])
    for wrong in ("Good tea", [None]):
        with pytest.raises(TypeError):
            model.predict(wrong)


def test_the_command_keeps_the_order_of_lines_in_either_format(exported, tiny_data, tmp_path):
    texts = [load_dataset(str(tiny_data)).train[0].text, "", "=1+1 crème"]
    lines = run("predict", exported[0], input="\r\n".join(texts).encode("cp1252")).stdout.splitlines()
    assert [json.loads(line)["text"] for line in lines] == texts
    (tmp_path / "in.txt").write_text("\n".join(texts), encoding="utf-16")
    assert run("predict", exported[0], tmp_path / "in.txt", "--to", tmp_path / "out.csv").exit_code == 0
    rows = list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text(encoding="utf-8-sig"))))
    assert {row["number"]: row["text"] for row in rows} == {"1": texts[0], "2": "", "3": "'=1+1 crème"}
    assert rows[0]["opinion"] == texts[0][int(rows[0]["opinion_start"]) : int(rows[0]["opinion_end"])]
    assert "exists already" in run("predict", exported[0], tmp_path / "in.txt", "--to", tmp_path / "in.txt").stderr
    assert "no asqp.json" in run("predict", tmp_path, tmp_path / "in.txt").stderr
    broken = shutil.copytree(exported[0], tmp_path / "broken")
    (broken / "model.safetensors").write_bytes(b"x")
    assert "cannot be loaded" in run("predict", broken, tmp_path / "in.txt").stderr
    (broken / "asqp.json").write_text('{"format": 4}')
    assert "Upgrade asqp" in run("predict", broken, tmp_path / "in.txt").stderr


@pytest.mark.slow
def test_python_predicts_without_ray_or_wandb(exported):
    code = f"import asqp, sys; print(asqp.load({str(exported[0])!r}).predict(['Hi'])[0].text, *sorted(sys.modules))"
    text, *modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert text == "Hi" and "torch" in modules and not {"ray", "wandb", "optuna", "polars"} & set(modules)


class Trickle(io.RawIOBase):
    def __init__(self, *chunks):
        self.chunks = list(chunks)

    def readable(self):
        return True

    def readinto(self, buffer):
        chunk = self.chunks.pop(0) if self.chunks else b""
        buffer[: len(chunk)] = chunk
        return len(chunk)


def test_plain_lines_of_standard_input_are_not_kept_waiting():
    batches = arrivals(io.BufferedReader(source := Trickle(b"one\r\n\r\ntw", b"o \xc3", b"\xa9\nthree")), print)
    assert next(batches) == ["one", ""] and len(source.chunks) == 2
    assert list(batches) == [["two é"], ["three"]]
    array = Trickle(b"[\n", b'{"text": "a"},\n', b'{"text": "b"}]')
    assert list(arrivals(io.BufferedReader(array), print)) == [["a", "b"]]


REVIEW = "The Cre\u0300me wasn\u2019t $12.50, sadly. It's well-done!"


@pytest.mark.parametrize(
    ("examples", "expected", "term", "words"),
    [
        (
            ["It was n't bad ."],
            ["The Crème was n't $ 12.50 , sadly .", "It 's well-done !"],
            "n't $ 12.50",
            "n\u2019t $12.50",
        ),
        (
            ["it wasn ' t bad ."],
            ["the crème wasn ' t $ 12 . 50 , sadly .", "it ' s well - done !"],
            "crème",
            "Cre\u0300me",
        ),
        (["It wasn't bad."], ["The Crème wasn\u2019t $12.50, sadly.", "It's well-done!"], "me wasn", "me wasn"),
        (["Fine. Not bad."], [normalize("NFC", REVIEW)], "sadly", "sadly"),
    ],
)
def test_a_review_is_written_as_the_training_data_was(examples, expected, term, words):
    found = pieces(REVIEW, style := style_of(examples))
    assert [piece.text for piece in found] == expected
    (start, end), implicit = found[0].spans(term, None)
    assert REVIEW[start:end] == words and implicit is None and found[0].spans("tea", None) is None
    assert [piece.text for piece in pieces(examples[0], style)] == examples


def test_the_style_tells_raw_text_from_tokenised_and_keeps_the_datas_own_line_breaks():
    def texts(review, *data):
        return [piece.text for piece in pieces(review, style_of(data))]

    assert texts("Pros: tea\nCons: none", "Good.\nBad.") == ["Pros: tea Cons: none"]
    assert texts("Pros: tea\nCons: none", "Good.") == ["Pros: tea", "Cons: none"]
    assert texts("It wasn't (very) good !", "Good .") == ["It was n't ( very ) good !"]
    assert texts("Nice, honestly ... बहुत", "Good .") == ["Nice , honestly ... बहुत"]


def test_of_a_repeated_term_the_one_beside_its_partner_is_taken():
    (piece,) = pieces("steak and tea , but bad tea", Style())
    assert piece.spans("tea", "bad") == ((24, 27), (20, 23))


@given(
    st.lists(st.text(max_size=9) | st.sampled_from([". A", "n't", "e\u0301", "İ", "x" * 250, "。", "\n"]), max_size=30),
    st.builds(
        Style, spacing=st.sampled_from(["none", "words", "marks"]), lower_case=st.booleans(), sentences=st.booleans()
    ),
)
def test_pieces_hold_every_character_once_and_in_order(parts, style):
    review, style = "".join(parts), style.model_copy(update={"longest": 200})
    found = pieces(review, style)
    spans = [span for piece in found for span in piece.sources]
    covered = dict.fromkeys(index for start, end in spans for index in range(start, end))
    assert list(covered) == [index for index, character in enumerate(review) if not character.isspace()]
    assert all(len(piece.sources) == len(piece.text) + 1 for piece in found)
    assert all(piece.sources[-1][1] - piece.sources[0][0] <= 200 for piece in found)
