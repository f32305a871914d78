"""Which texts have more tokens than a backbone has positions. This needs no torch."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from asqp.data.check import Problem, cited
from asqp.data.lengths import SHORTEN
from asqp.data.quads import Example, tidy
from asqp.model.locate import Located, cached_config


def too_long(backbone: str, model: Located, examples: Sequence[Example]) -> Iterator[Problem]:
    """Nothing for T5, which takes any length, or for a model whose files are not on this machine."""
    from tokenizers import Tokenizer

    try:
        path = Path(model.source, "config.json") if Path(model.source).is_absolute() else cached_config(model.source)
        config = json.loads(path.read_bytes()) if path else {}
        positions = int(config.get("max_position_embeddings") or config.get("n_positions") or 0)
        # A token has a byte at least, and a few special ones are added.
        long = [example for example in examples if positions and len(example.text.encode()) + 8 > positions]
        if not (path and long):
            return
        tokenizer = Tokenizer.from_file(str(path.with_name("tokenizer.json")))
    except Exception:  # the tokenizers library has no error class, and loading the model names what is wrong
        return
    tokenizer.no_truncation()
    tokenizer.no_padding()
    if over := [example for example in long if len(tokenizer.encode(tidy(example.text))) > positions]:
        yield Problem(
            "too_long",
            len(over),
            True,
            f"Texts with more than the {positions:,} tokens that {backbone} takes, on which a run fails: "
            f"{len(over):,}, such as {cited(over[0])}. {SHORTEN} A T5 backbone has no such limit.",
        )
