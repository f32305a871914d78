"""A model and a dataset small enough to train in seconds. Tests and the chaos script use them."""

import json
import re
from pathlib import Path

from asqp.data.datasets import load_dataset
from asqp.data.quads import POLARITIES


def save_t5(folder: Path) -> Path:
    """A two-layer T5 with random weights, and a tokenizer of the sample's words."""
    import torch
    from transformers import T5Config, T5ForConditionalGeneration, T5Tokenizer

    sample = load_dataset("sample")
    words = {word for example in sample.train[:40] for word in example.text.split()}
    words |= {word for category in sample.categories for word in category.split()}
    words |= {"great", "ok", "bad", "it", "is", "because", "NULL"}
    pieces = ["<pad>", "</s>", "<unk>", "▁", *map(chr, range(33, 127)), *(f"▁{word}" for word in sorted(words))]
    pieces += [f"<extra_id_{n}>" for n in reversed(range(8))]
    tokenizer = T5Tokenizer(vocab=[(piece, -1.0) for piece in pieces], extra_ids=8)
    torch.manual_seed(0)
    shape = {"d_model": 48, "d_kv": 12, "d_ff": 96, "num_layers": 2, "num_heads": 4}
    config = T5Config.from_dict({"vocab_size": len(tokenizer), "decoder_start_token_id": 0, **shape})
    T5ForConditionalGeneration(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def save_bert(folder: Path) -> Path:
    """A two-layer BERT with random weights, and a tokenizer of the sample's words."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    sample = load_dataset("sample")
    texts = [*(example.text for example in sample.train[:40]), *sample.categories, *POLARITIES]
    letters = [letter for letter in map(chr, range(33, 127)) if not letter.isupper()]
    words = sorted({word for text in texts for word in re.findall(r"\w\w+", text.lower())})
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters), *words]
    tokenizer = BertTokenizer(vocab={piece: n for n, piece in enumerate(pieces)})
    torch.manual_seed(0)
    shape = {"hidden_size": 48, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 4}
    BertModel(BertConfig.from_dict({"vocab_size": len(pieces), "initializer_range": 0.1, **shape})).save_pretrained(
        folder
    )
    tokenizer.save_pretrained(folder)
    return folder


def save_data(folder: Path) -> Path:
    """A dataset whose dev and test sentences are training sentences, so that a tiny model scores on them."""
    short = [example for example in load_dataset("sample").train[:40] if len(example.text.split()) < 12][:12]
    folder.mkdir(parents=True, exist_ok=True)
    for split, examples in {"train": short, "dev": short[:8], "test": short[4:]}.items():
        (folder / f"{split}.jsonl").write_text("".join(json.dumps(example.to_json()) + "\n" for example in examples))
    return folder
