"""How much of some text a backbone's tokenizer cannot represent. This needs no torch."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from asqp.model.hub import fetch_file
from asqp.model.locate import Located

#: So many characters, evenly spread, are looked at.
_SAMPLE = 500_000


def unknown_characters(model: Located, texts: Sequence[str]) -> tuple[float, Counter[str]] | None:
    """Their share of the text, and their counts. `None` if the model has no `tokenizer.json` within reach."""
    from tokenizers import Tokenizer

    try:
        tokenizer = Tokenizer.from_file(_tokenizer_file(model.source))
    except Exception:  # the hub and the tokenizers library share no base class
        return None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    unknown = {tokenizer.token_to_id(name) for name in ("<unk>", "[UNK]")}
    sample, found = texts[:: 1 + sum(map(len, texts)) // _SAMPLE], Counter[str]()
    for text in sample:
        encoding = tokenizer.encode(text, add_special_tokens=False)
        for token, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
            if token in unknown:
                found.update("".join(text[start:end].split()))
    return found.total() / max(1, sum(len("".join(text.split())) for text in sample)), found


def _tokenizer_file(source: str) -> str:
    if Path(source).is_absolute():
        return str(Path(source, "tokenizer.json"))
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub as hub

    if isinstance(cached := hub.try_to_load_from_cache(source, "tokenizer.json"), str):
        return cached
    return str(fetch_file(source, "tokenizer.json"))
