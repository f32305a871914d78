"""benchmarks/gpu.py at toy size, so that it works the first time that it meets a GPU."""

from statistics import fmean

import gpu
import pytest
import synthetic
import torch
from conftest import asqp
from gpu_setup import TEMPLATE, Bench

from asqp.data.datasets import load_dataset
from asqp.model.codec import Codec, PromptedCodec
from asqp.model.static import network
from asqp.targets.orders import ORDERS


@pytest.mark.slow
def test_its_checks_pass_the_engines_and_fail_a_wrong_one(recorder, capsys, monkeypatch):
    assert gpu.check(Bench(toy=True)) and (recorder.replays or torch.cuda.is_available())
    assert capsys.readouterr().out.count("\nok ") == 16
    monkeypatch.setattr(network, "rms_norm", lambda states, weight, _: states * weight)
    assert not gpu.check(Bench(toy=True)) and "FAILED T5-base, recipe paper" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("part", "lines"),
    [
        ("update", {"x Seq2SeqTrainer": 6, "  graphs   ": 2}),
        ("decode", {"x generate": 9, "  graphs   ": 4}),
        ("chat", {"x Seq2SeqTrainer": 2, "Losses on": 2}),
        ("profile", {"Self CPU time total": 2}),
    ],
)
@pytest.mark.slow
def test_it_times_each_contender(recorder, capsys, part, lines):
    gpu.PARTS[part](Bench(toy=True))
    printed = capsys.readouterr().out
    assert {text: printed.count(text) for text in lines} == lines


@pytest.mark.slow
def test_the_command_runs_a_whole_sweep():
    done = asqp("sweep", "--toy", script="benchmarks/gpu.py")
    assert done.returncode == 0, done.stderr
    assert "Asked for plain, the runs took plain" in done.stdout and done.stdout.count("x a plain loop") == 2


def test_its_sentences_and_its_instruction_have_the_real_lengths(shared, t5_tokenizer):
    def lengths(tokenizer, categories, examples):
        codec = Codec(tokenizer, TEMPLATE, categories, False)
        sources, targets = (
            [codec.source(e.text) for e in examples],
            [codec.target(e.quads, ORDERS[0]) for e in examples],
        )
        return [
            figure for rows in (sources, targets) for figure in (fmean(map(len, rows)), sorted(map(len, rows))[790])
        ]

    real = load_dataset("rest15")
    made = lengths(synthetic.tokenizer(), synthetic.FEW_CATEGORIES, synthetic.examples(len(real.train)))
    assert made == pytest.approx(lengths(t5_tokenizer, real.categories, real.train), rel=0.1)
    prompted = PromptedCodec(synthetic.tokenizer(), TEMPLATE, synthetic.MANY_CATEGORIES, False)
    assert len(prompted.source("")) == pytest.approx(543, rel=0.03)
