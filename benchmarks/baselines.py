"""The two things that asqp is measured against, in plain transformers. They take only text from asqp.

A is the published recipe, with everything padded to 200 tokens. B is what a careful user would build.
"""

import tempfile
import time
from collections.abc import Sequence
from typing import Any

import torch
from transformers import (
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    PrinterCallback,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
)
from transformers.trainer_pt_utils import LengthGroupedSampler

from asqp.config.settings import Settings
from asqp.data.quads import Example, Quad
from asqp.targets.align import Aligner, squeezed
from asqp.targets.orders import ORDERS
from asqp.targets.templates import Template, scoring_target

LENGTH = 200
_PADDED: dict[str, Any] = {"padding": "max_length", "max_length": LENGTH, "truncation": True, "return_tensors": "pt"}
#: Sentences times beams in a call of `generate`. Each is the fastest of four sizes from 16 to 160.
GENERATED_ROWS = {1: 64, 5: 80}

Pair = tuple[str, str]


def load(name: str, dropout: float | None = None) -> tuple[Any, Any]:
    changes: dict[str, Any] = {} if dropout is None else {"dropout_rate": dropout}
    model = AutoModelForSeq2SeqLM.from_pretrained(name, dtype=torch.float32, use_kernels=False, **changes)
    return model, AutoTokenizer.from_pretrained(name)


def pairs_of(examples: Sequence[Example], orders: Sequence[Sequence[str]], template: Template) -> list[Pair]:
    return [(e.text, template.write(e.quads, order)) for e, its in zip(examples, orders, strict=True) for order in its]


def _padded(tokenizer: Any, pairs: Sequence[Pair]) -> dict[str, Any]:
    labels = tokenizer([target for _, target in pairs], **_PADDED)
    labels = labels.input_ids.masked_fill(labels.attention_mask == 0, -100)
    return {**tokenizer([source for source, _ in pairs], **_PADDED), "labels": labels}


def train_a(model: Any, tokenizer: Any, pairs: Sequence[Pair], settings: Settings) -> list[float]:
    """One pass over the pairs. Gives each update's seconds."""
    optimiser, seconds = torch.optim.AdamW(model.train().parameters(), lr=settings.lr, weight_decay=0), []
    for first in range(0, len(pairs), settings.batch_size):
        batch, started = _padded(tokenizer, pairs[first : first + settings.batch_size]), time.perf_counter()
        model(**batch).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), settings.clip)
        optimiser.step()
        optimiser.zero_grad()
        seconds.append(time.perf_counter() - started)
    return seconds


@torch.inference_mode()
def score_orders_a(model: Any, tokenizer: Any, example: Example) -> list[float]:
    """The mean entropy of each order, from one padded batch. Padding is left out of the softmax."""
    batch = _padded(tokenizer, [(example.text, scoring_target(example.quads, order)) for order in ORDERS])
    labels = batch.pop("labels")
    logits = model.eval()(**batch, decoder_input_ids=model.prepare_decoder_input_ids_from_labels(labels)).logits
    rows = (row[real] for row, real in zip(logits, labels >= 0, strict=True))
    return [torch.distributions.Categorical(logits=row).entropy().mean().item() for row in rows]


class _Grouped(Seq2SeqTrainer):
    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        """By source and target together. `group_by_length` goes by the source alone, and pads more."""
        rows: Any = self.train_dataset
        lengths = [len(row["input_ids"]) + len(row["labels"]) for row in rows]
        return LengthGroupedSampler(self.args.train_batch_size, lengths=lengths)


def train_b(model: Any, tokenizer: Any, pairs: Sequence[Pair], settings: Settings, seed: int) -> float:
    """Gives the seconds of the training loop. It saves no checkpoint."""
    rows = [dict(tokenizer(source, text_target=target)) for source, target in pairs]
    return train_rows(model, tokenizer, rows, settings, seed)


def train_rows(model: Any, tokenizer: Any, rows: Any, settings: Settings, seed: int, callbacks: Any = None) -> float:
    """As `train_b`, on rows of `input_ids` and `labels`. On a GPU it works in bf16 and does not wait for a loss."""
    on_gpu = torch.cuda.is_available()
    with tempfile.TemporaryDirectory() as folder:
        arguments = Seq2SeqTrainingArguments(
            output_dir=folder,
            per_device_train_batch_size=settings.batch_size,
            num_train_epochs=settings.epochs,
            max_steps=settings.steps or -1,
            learning_rate=settings.lr,
            lr_scheduler_type=settings.schedule,
            optim="adamw_torch_fused",
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
            dataloader_pin_memory=on_gpu,
            bf16=on_gpu and torch.cuda.is_bf16_supported(including_emulation=False),
            logging_nan_inf_filter=False,
            seed=seed,
        )
        trainer = _Grouped(model, arguments, DataCollatorForSeq2Seq(tokenizer, model), rows, callbacks=callbacks)
        trainer.remove_callback(PrinterCallback)
        return float(trainer.train().metrics["train_runtime"])


def generate_b(
    model: Any, tokenizer: Any, sentences: Sequence[str], beams: int, rows: int = 0, limits: Sequence[int] = ()
) -> list[str]:
    """In batches of like length. With `limits`, a batch ends when its longest output has that many tokens."""
    lengths = [len(ids) for ids in tokenizer(list(sentences)).input_ids]
    by_length, texts = sorted(range(len(sentences)), key=lengths.__getitem__), dict[int, str]()
    size = (rows or GENERATED_ROWS[beams]) // beams
    options = {"num_beams": beams, "early_stopping": True} if beams > 1 else {}
    for first in range(0, len(sentences), size):
        batch = by_length[first : first + size]
        inputs = tokenizer([sentences[index] for index in batch], padding=True, return_tensors="pt")
        most = max(limits[index] for index in batch) if limits else LENGTH
        outputs = model.eval().generate(**inputs.to(model.device), max_new_tokens=most, **options)
        texts.update(zip(batch, tokenizer.batch_decode(outputs, skip_special_tokens=True), strict=True))
    return [texts[index] for index in range(len(sentences))]


def quads_b(
    tokenizer: Any, template: Template, categories: Sequence[str], sentence: str, text: str
) -> list[Quad | None]:
    """With the parser and the repair of terms that asqp has, so that F1 compares the models alone."""

    def round_trip(words: str) -> str:
        return str(tokenizer.decode(tokenizer(words).input_ids, skip_special_tokens=True))

    aligner = Aligner(sentence, round_trip, {squeezed(category): category for category in categories})
    return [quad and aligner.restore(quad) for quad in template.read(text, aligner.plausibility)]
