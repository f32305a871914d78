"""Trying the GPUs before a sweep starts."""

import json
from types import SimpleNamespace

import pytest
import torch

from asqp.errors import InputError
from asqp.hardware import Hardware
from asqp.model import gpu_probe
from asqp.plan.keys import scorer_key
from asqp.scheduling.gpus import Card, Probe, check_gpus, probe_gpus
from asqp.scheduling.placement import Placement
from asqp.scheduling.schedule import Schedule
from asqp.store import open_store
from asqp.store.store import END

T4, A10, V100, H100 = (
    Card(name, int(memory * 1e9), bf16)
    for name, memory, bf16 in (("T4", 16, False), ("A10", 24, True), ("V100", 34, False), ("H100", 85, True))
)
LLAMA_7B = {"architectures": ["LlamaForCausalLM"], "hidden_size": 4096, "num_hidden_layers": 32}
LLAMA_7B |= {"intermediate_size": 11008, "num_attention_heads": 32, "tie_word_embeddings": False}


@pytest.fixture
def check(plan_of, tmp_path):
    """Checks a sweep of a 7B model against a node for each card."""
    (folder := tmp_path / "7b").mkdir()
    (folder / "config.json").write_text(json.dumps(LLAMA_7B))
    for name in ("model.safetensors", "tokenizer.json"):
        (folder / name).touch()

    def check(*cards, changes=(), grows=False, probes=None, prepare=lambda plan, store: None):
        plan, store = plan_of("base: {dataset: sample, backbone: ./7b}", changes=changes), open_store(tmp_path / "runs")
        prepare(plan, store)
        probes = probes or {f"the node {n}": Probe([card]) for n, card in enumerate(cards)}
        placement = Placement(plan, Hardware(8, 1, 10**11, grows=grows))
        return check_gpus(probes, [Schedule(plan, store.records(run.key for run in plan.runs))], placement, store)

    return check


def test_a_model_that_fits_passes_in_silence(check):
    assert (
        check(A10) == check(V100) == check(H100, changes=["order=dlo"]) == check(T4, changes=["resources.gpu=0"]) == []
    )


@pytest.mark.parametrize(
    ("card", "changes", "message"),
    [
        (T4, [], r"sweep.yaml:1: base.backbone: ./7b needs at least 31 GB to train with LoRA, .* no bf16.*Ampere"),
        (H100, ["lora=0"], r"109 GB to train all its weights, which is more than a H100 \(85 GB\) has.*--set lora=16"),
        (A10, ["order=dlo"], r"28 GB to score orders, which is done in fp32.*--set scorer="),
    ],
)
def test_a_model_that_fits_no_card_is_refused_with_the_remedy(check, card, changes, message):
    with pytest.raises(InputError, match=message):
        check(card, changes=changes)


def test_the_remedies_work(check, tiny_t5):
    assert check(H100, changes=["lora=16"]) == check(A10, changes=["order=dlo", f"scorer={tiny_t5}"]) == []


def test_only_what_is_left_to_do_has_to_fit(check):
    def prepare(plan, store):
        store.add_order_scores(scorer_key(plan.inputs.model("./7b")), {})
        for run in plan.runs:
            (path := store.checkpoint(run.training_key, END)).parent.mkdir(parents=True)
            path.touch()

    assert check(A10, changes=["order=dlo"], prepare=prepare) == check(H100, changes=["lora=0"], prepare=prepare) == []


def test_where_some_card_may_hold_the_model_the_others_get_a_note(check):
    silent = {"the node a": Probe([T4]), "the node b": Probe()}
    for notes in (check(T4, H100, T4), check(T4, grows=True), check(probes=silent)):
        assert sum("more than a T4 (16 GB) has" in note for note in notes) == 1
    assert "the node b gave no answer" in notes[0]
    (crowded,) = check(A10, changes=["resources.gpu=0.5"])
    assert "2 runs do not fit one A10 (24 GB). Give it a larger share" in crowded


def test_broken_nodes_get_one_message(check):
    probes = {"the node a": Probe([H100])} | {f"the node {name}": Probe(fault="driver too old") for name in "bcd"}
    with pytest.raises(InputError, match=r"GPU of the node b, or those of 2 more nodes \(driver too old\). Install"):
        check(probes=probes)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that cannot use a GPU")
def test_a_torch_that_cannot_use_the_gpu_stops_the_launch_before_anything_trains(launcher):
    launcher.hardware = Hardware(1, 1, 8 * 10**9)
    with pytest.raises(InputError, match=r"torch cannot use the GPU of this machine \(torch 2.*--set resources.gpu=0"):
        launcher()
    assert not launcher.steps and not (launcher.workdir / "sweeps").exists()
    assert launcher("", "resources.gpu=0") == {"finished": 1}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_real_gpu_is_described():
    (card, *_), fault = probe_gpus()
    assert fault is None and card.name == torch.cuda.get_device_name(0) and card.memory > 1e9
    assert card.bf16 == torch.cuda.is_bf16_supported(including_emulation=False)


@pytest.mark.parametrize(
    ("error", "is_fault"), [(None, False), ("CUDA out of memory", False), ("no kernel image is available\nmore", True)]
)
def test_each_kind_of_card_multiplies_once(monkeypatch, error, is_fault):
    """The CPU does the arithmetic of two kinds of card."""
    cards = [SimpleNamespace(name=c.name, total_memory=c.memory, major=7 + c.bf16) for c in (T4, H100, T4)]
    tried, ones = [], torch.ones

    def on_the_cpu(*shape, device, dtype):
        tried.append((device.index, dtype))
        if error:
            raise RuntimeError(error)
        return ones(*shape, dtype=dtype)

    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch, "ones", on_the_cpu)
    for name, value in {
        "init": lambda: None,
        "device_count": lambda: 3,
        "get_device_properties": cards.__getitem__,
    }.items():
        monkeypatch.setattr(torch.cuda, name, value)
    found = gpu_probe.probe()
    if is_fault:
        assert found["fault"].endswith(": no kernel image is available")
    else:
        assert found == {"cards": [T4._asdict(), H100._asdict()], "fault": None}
        assert tried == [(0, torch.float32), (1, torch.bfloat16)]
