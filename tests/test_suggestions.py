"""What "Did you mean" offers."""

import pytest

from asqp.config.settings import DEFAULTS
from asqp.data.datasets import BUILT_IN
from asqp.errors import InputError, suggestion
from asqp.registry import ORDER_STRATEGIES
from asqp.targets.orders import BASELINES, ORDERS


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (DEFAULTS, "model seeds accumulation workers temperature train test prompt reader folder format"),
        (BUILT_IN, "test tests reviews.csv"),
        (("rules", "bundled"), "True files"),
        (("a", "b", "-"), "c ?"),
    ],
)
def test_a_word_with_nothing_in_common_gets_no_suggestion(options, words):
    assert {word: hint for word in words.split() if (hint := suggestion(word, options))} == {}


@pytest.mark.parametrize("options", [list(DEFAULTS), list(BUILT_IN), [*ORDER_STRATEGIES, *BASELINES, ORDERS[0]]])
def test_every_slip_of_one_key_gets_its_suggestion(options):
    for option in options:
        cuts = [(option[:n], option[n:]) for n in range(len(option))]
        typos = {start + rest[1:] for start, rest in cuts}
        typos |= {start + rest[0] + rest for start, rest in cuts}
        typos |= {start + "q" + rest[1:] for start, rest in cuts}
        typos |= {start + rest[1::-1] + rest[2:] for start, rest in cuts}
        for typo in typos - set(options):
            hint = suggestion(typo, options)
            # `qlo` is as near to `dlo` as to `ilo`.
            twins = [
                other for other in options if len(other) == len(option) and sum(map(str.__ne__, other, option)) < 2
            ]
            assert hint in [f" Did you mean {twin!r}?" for twin in twins], typo


@pytest.mark.parametrize(
    ("word", "meant"),
    [
        ("BatchSize", "batch_size"),
        ("epoks", "epochs"),
        ("num_epoch", "epochs"),
        ("augmentation", "augment"),
        ("data", "dataset"),
        ("grad_checkpoint", "gradient_checkpointing"),
        ("max_length", "max_tokens"),
        ("laptop", "acos-laptop"),
        ("abc", "ABC1"),
    ],
)
def test_another_spelling_or_a_part_of_a_name_gets_its_suggestion(word, meant):
    assert suggestion(word, [*DEFAULTS, *BUILT_IN, "ABC1"]) == f" Did you mean {meant!r}?"


def test_without_a_suggestion_the_settings_are_listed(plan_of):
    with pytest.raises(InputError, match=r"no setting 'model'\. The settings are .*backbone"):
        plan_of("axes: {model: [t5]}")
