"""The model card."""

import json
import re
from collections.abc import Sequence

from asqp.config.settings import PROMPT
from asqp.data.quads import MODEL_LABELLED
from asqp.metrics.f1 import Counts
from asqp.predict.manifest import MANIFEST_FILE, EnsembleManifest, Manifest, MethodManifest


def card(
    manifest: MethodManifest,
    hub_name: str | None,
    scores: dict[int, dict[str, float]],
    example: str,
    warnings: Sequence[str] = (),
    fold: int | None = None,
    thresholds: Sequence[Sequence[float]] = (),
) -> str:
    """`scores` are those of each seed of the cell, and `example` is a target as the model's tokens spell it."""
    own = manifest.scores
    splits = {"dev": "Dev", "test": "Test", "adv": "Adversarial"}
    rows = [
        f"| {title} | {own[f'{split}_sentences']:.0f} | "
        + " | ".join(f"{own[f'{split}_{name}']:.2f}" for name in ("precision", "recall", "f1"))
        + " |"
        for split, title in splits.items()
        if f"{split}_f1" in own
    ]
    seeds = ", ".join(f"{found['test_f1']:.2f} (seed {seed})" for seed, found in scores.items())
    is_generator, names = isinstance(manifest, Manifest), [plugin.name for plugin in manifest.plugins]
    head = ["library_name: transformers"] * is_generator + ["tags: [asqp, aspect-based-sentiment-analysis]"]
    plugins = f", plugins={json.dumps(names)}" if names else ""
    head += [f"base_model: {json.dumps(hub_name)}"] if hub_name else []
    parts = [
        "\n".join(["---", *head, "---"]),
        "# Aspect sentiment quad prediction",
        "This model finds each (aspect, category, opinion, polarity) in a review. "
        f"asqp {manifest.version} chose it by dev F1. The licence of its backbone and of its training data apply.",
        f'```python\nimport asqp\n\nasqp.load("THIS FOLDER"{plugins}).predict(["The sushi was great."])\n```',
        *["It needs the code of its plugins, which is not in this folder. Get that from a source you trust."]
        * bool(names),
        *["It shows itself training sentences, so `method.json` holds them all."] * (manifest.method == "simrp"),
        *_making(manifest),
        "## Scores",
        "Micro F1 over exact quads, in percent. The dev scores chose the model, so they flatter it.",
        "\n".join(["| Split | Sentences | Precision | Recall | F1 |", "| --- | --: | --: | --: | --: |", *rows]),
        f"This is seed {manifest.seed}{f', fold {fold}' * bool(fold)}. Test F1 of each seed with these settings"
        f"{', over all folds and so on every sentence' * bool(fold)}: {seeds or 'not known'}.",
        *(["These faults of the data bear on the scores:", _block("\n".join(warnings))] if warnings else []),
        *_confidence(thresholds),
        "## Settings",
        _block(
            "\n".join(f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in manifest.settings.items())
        ),
        "## Categories",
        _block("\n".join(manifest.categories)),
    ]
    without_asqp = [
        "## Without asqp",
        f"The folder loads with `from_pretrained`, and `{MANIFEST_FILE}` says how its output was decoded. Plain "
        "`generate` applies no restricted vocabulary, grammar or vote, and so may score less. A decoder-only model "
        "also needs asqp's prompt. Keep special tokens when you decode. Two quads are written so:",
        _block(example),
    ]
    return "\n\n".join(parts + without_asqp * is_generator) + "\n"


def _making(manifest: MethodManifest) -> list[str]:
    """What a reader should know of an ensemble, a self-trained model and a prompted one."""
    said = []
    if isinstance(manifest, EnsembleManifest):
        said.append(
            f"It is an ensemble of {manifest.members} models, each in a folder of its own. A quad's confidence is the "
            "share of them that find it."
        )
    if "unlabelled" in manifest.settings:
        said.append(f"A part of its training sentences is {MODEL_LABELLED}, by the `labeller` under Settings.")
    if manifest.method == PROMPT:
        said.append(
            "It has no weights. `prompt.json` holds the training sentences that it shows, and names the chat model "
            "that it asks. An `api:` model is sent every text."
        )
    return said


def _confidence(thresholds: Sequence[Sequence[float]]) -> list[str]:
    """A run of a release before 0.5 has none."""
    lines = ["| Minimum confidence | Quads | Precision | Recall | F1 |", "| --: | --: | --: | --: | --: |"]
    for least, *own in thresholds:
        counts = Counts(*map(int, own))
        precision = f"{counts.precision:.2f}" if counts.predicted else "-"
        lines.append(f"| {least:g} | {counts.predicted} | {precision} | {counts.recall:.2f} | {counts.f1:.2f} |")
    said = "`asqp predict --min-confidence` drops the quads below a threshold. On dev, that gives:"
    return ["## Confidence", said, "\n".join(lines)] if thresholds else []


def _block(text: str) -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall(r"`*", text)))
    return f"{fence}\n{text}\n{fence}"
