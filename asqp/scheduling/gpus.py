"""Trying the GPUs before a sweep starts: whether torch can use them, and whether each model fits."""

import json
import math
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import asqp.model
from asqp.config.settings import Settings
from asqp.errors import InputError
from asqp.plan.inputs import Inputs
from asqp.plan.keys import scorer_key
from asqp.registry import METHODS
from asqp.scheduling.placement import Placement
from asqp.scheduling.preflight import searched_settings
from asqp.scheduling.schedule import Schedule
from asqp.store.store import Store

#: Importing torch from a cold network file system can take minutes.
PROBE_SECONDS = 300
#: CUDA's own share of a GPU, and the activations of one sentence.
_OVERHEAD_BYTES = 8e8


class Card(NamedTuple):
    """A kind of GPU."""

    name: str
    memory: int
    bf16: bool

    def __str__(self) -> str:
        return f"{self.name} ({self.memory / 1e9:.0f} GB)"


class Probe(NamedTuple):
    """What one machine's GPUs turned out to be. It has neither cards nor a fault if the probe gave no answer."""

    cards: Sequence[Card] = ()
    fault: str | None = None


class _Need(NamedTuple):
    """The least GPU memory for one use of a model."""

    #: The setting that names the model, and its value.
    setting: str
    model: str
    #: Completes "needs so many GB ...".
    purpose: str
    remedy: str
    bytes_with_bf16: float
    bytes_without: float
    #: How many such runs share a GPU.
    sharing: int

    def on(self, card: Card) -> float:
        return _OVERHEAD_BYTES + (self.bytes_with_bf16 if card.bf16 else self.bytes_without)


def probe_gpus() -> Probe:
    """Of this machine. It takes as long as importing torch."""
    command = [sys.executable, "-P", str(Path(asqp.model.__file__).with_name("gpu_probe.py"))]
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=PROBE_SECONDS)
    except subprocess.TimeoutExpired:
        return Probe()
    if done.returncode:  # torch cannot be imported, or has crashed
        return Probe(fault=(done.stderr.strip().splitlines() or [f"it ended with status {done.returncode}"])[-1])
    found = json.loads(done.stdout.splitlines()[-1])
    return Probe([Card(**card) for card in found["cards"]], found["fault"])


def check_gpus(
    probes: Mapping[str, Probe], schedules: Sequence[Schedule], placement: Placement, store: Store
) -> list[str]:
    """Raises `InputError` where every run of some cell would fail, and gives notes where some might.

    `probes` are by what a message calls the machine.
    """
    if broken := {machine: probe.fault for machine, probe in probes.items() if probe.fault}:
        (machine, fault), others = next(iter(broken.items())), len(broken) - 1
        raise InputError(
            f"torch cannot use the GPU of {machine}{f', or those of {others} more nodes' * bool(others)} ({fault}). "
            "Install a CUDA build of torch that suits the driver and the card, or train on CPUs: --set resources.gpu=0."
        )
    notes = [f"The GPU of {machine} gave no answer when it was tried." for machine, p in probes.items() if not p.cards]
    cards = sorted({card for probe in probes.values() for card in probe.cards}, key=lambda card: -card.memory)
    # A node that is not up, or did not answer, may have a larger card.
    are_all = not (notes or placement.hardware.grows)
    for need in dict.fromkeys(_needs(schedules, placement, store)):
        small = [card for card in cards if need.on(card) > card.memory]
        if small and small == cards and are_all:
            with schedules[-1].plan.inputs.blaming(need.setting, need.model):
                raise InputError(_too_small(need, small[0]))
        if small:
            notes.append(_too_small(need, small[0]))
        elif crowded := [card for card in cards if need.sharing * need.on(card) > card.memory]:
            notes.append(
                f"{need.model} needs at least {need.on(crowded[0]) / 1e9:.0f} GB {need.purpose}, so {need.sharing} "
                f"runs do not fit one {crowded[0]}. Give it a larger share in resources.gpu."
            )
    return notes


def _too_small(need: _Need, card: Card) -> str:
    in_fp32 = not card.bf16 and need.bytes_without > need.bytes_with_bf16
    return (
        f"{need.model} needs at least {need.on(card) / 1e9:.0f} GB {need.purpose}, which is more than a {card} has. "
        + ("That card has no bf16, so the model is held in fp32, at twice the memory. " if in_fp32 else "")
        + (f"Use a GPU with bf16 (Ampere or later), {need.remedy}." if in_fp32 else f"Use a larger GPU, {need.remedy}.")
    )


def _needs(schedules: Sequence[Schedule], placement: Placement, store: Store) -> Iterator[_Need]:
    """Of what is left to do on GPUs."""
    inputs, trains = schedules[-1].plan.inputs, dict[Settings, bool]()
    for schedule in schedules:
        if pending := schedule.pending():
            trains |= dict.fromkeys(searched_settings(schedule), True)
        for run in pending:
            trains[run.cell.settings] = trains.get(run.cell.settings) or not all(map(store.has_weights, run.trainings))
    for settings, is_trained in trains.items():
        if (gpu := placement.allocation(settings).gpu) and METHODS[settings.method].generates_text:
            sharing = math.floor(1 / gpu)
            yield _training(inputs, settings, is_trained, sharing)
            setting = "scorer" if settings.scorer else "backbone"
            model = inputs.model(name := getattr(settings, setting), setting)
            if settings.scores_orders and not store.has_order_scores(scorer_key(model)):
                size, remedy = 4 * model.parameters(), "or a smaller scorer: --set scorer=google-t5/t5-base"
                yield _Need(setting, name, "to score orders, which is done in fp32", remedy, size, size, sharing)


def _training(inputs: Inputs, settings: Settings, is_trained: bool, sharing: int) -> _Need:
    """A trained weight has a gradient and two moments beside it, all in fp32. Only a chat model is held in bf16."""
    model = inputs.model(settings.backbone)
    size, adapters = model.parameters(), model.adapter_parameters(settings.lora)
    trained = adapters or max(0, size - 2 * model.shape()[1] * settings.freeze_embeddings)
    beside = 4 * adapters + 12 * trained * is_trained
    held = 2 if settings.lora and model.is_decoder_only() else 4
    purpose = "to decode" if not is_trained else "to train with LoRA" if settings.lora else "to train all its weights"
    remedy = "or a smaller model" if settings.lora or not is_trained else "a smaller model, or adapters: --set lora=16"
    return _Need("backbone", settings.backbone, purpose, remedy, held * size + beside, 4 * size + beside, sharing)
