"""Models of real shapes with random weights, a tokenizer, and sentences as long as Rest15's. Nothing is downloaded."""

import random
from functools import cache
from itertools import islice, product
from string import ascii_lowercase
from typing import Any

import torch
import transformers

from asqp.data.quads import POLARITIES, Example, Quad

_T5 = {"model_type": "t5", "decoder_start_token_id": 0}
_BASE = _T5 | {"d_model": 768, "num_layers": 12, "num_heads": 12}
_FLAN = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
_LLAMA = {"model_type": "llama", "eos_token_id": 1, "pad_token_id": 0, "bos_token_id": None}
_TOY_T5 = _T5 | {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 1, "num_heads": 2}
_TOY_LLAMA = _LLAMA | {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
#: For each model, its real shape and a toy of its kind.
SHAPES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "T5-small": (_T5, _TOY_T5),
    "T5-base": (_BASE | {"d_ff": 3072}, _TOY_T5),
    "Flan-T5-base": (_BASE | _FLAN | {"d_ff": 2048}, _TOY_T5 | _FLAN),
    "Llama-135M": (
        _LLAMA
        | {"hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 30}
        | {"num_attention_heads": 9, "num_key_value_heads": 3},
        _TOY_LLAMA | {"num_key_value_heads": 1},
    ),
    "Llama-7B": (_LLAMA, _TOY_LLAMA),
}
_REAL_TOKENS, _TOY_TOKENS = 32_128, 640
#: Each is one token.
_WORDS = ["".join(letters) for letters in islice(product(ascii_lowercase, repeat=3), 400)]
#: As many as Rest15 has, and as many as Laptop, whose list makes an instruction of about 543 tokens.
FEW_CATEGORIES = [" ".join(_WORDS[n : n + 2 + n % 2]) for n in range(13)]
MANY_CATEGORIES = [" ".join(_WORDS[n : n + 3 + (n % 3 == 0)]) for n in range(121)]


@cache
def tokenizer() -> Any:
    """As T5's, it takes three tokens for a marker."""
    known = "great ok bad it is because NULL [ List the opinions in review each with its aspect opinion words category"
    words = [*_WORDS, *known.split(), "and", "sentiment", "Categories", "Review", "Opinions"]
    pieces = ["<pad>", "</s>", "<unk>", "▁", *map(chr, range(33, 127)), "AT", "AC", "OT", "SP", "SS", "EP"]
    pieces += [*dict.fromkeys(f"▁{word}" for word in words), *(f"<extra_id_{n}>" for n in reversed(range(8)))]
    return transformers.T5Tokenizer(vocab=[(piece, -1.0) for piece in pieces], extra_ids=8)


def model(name: str, toy: bool, device: torch.device, dtype: torch.dtype = torch.float32, **changes: Any) -> Any:
    """Its weights are the same at each call."""
    shape: dict[str, Any] = {"vocab_size": _TOY_TOKENS if toy else _REAL_TOKENS} | SHAPES[name][toy] | changes
    config = transformers.AutoConfig.for_model(**shape)
    kind = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    torch.manual_seed(0)
    with device:
        made = kind.from_config(config, dtype=dtype)
        if "Flan" in name:  # its output layer is a weight of its own
            made.lm_head.weight = torch.nn.Parameter(torch.randn_like(made.lm_head.weight) * config.d_model**-0.5)
    return made


def examples(count: int, seed: int = 0, categories: list[str] = FEW_CATEGORIES) -> list[Example]:
    """With 18 tokens and 1.6 quads in the mean, and a long tail of both."""
    draw = random.Random(seed)

    def example() -> Example:
        words = draw.choices(_WORDS, k=min(100, max(3, round(draw.lognormvariate(2.72, 0.56)))))

        def term() -> str:
            return " ".join(words[(start := draw.randrange(len(words))) : start + draw.choice((1, 1, 2, 4))])

        quads = 1 + min(7, int(draw.expovariate(1) * (0.5 + len(words) / 36)))
        return Example(
            " ".join(words),
            tuple(Quad(term(), draw.choice(categories), term(), draw.choice(POLARITIES)) for _ in range(quads)),
        )

    return [example() for _ in range(count)]
