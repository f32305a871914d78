"""Loading a backbone of either kind from the hub or a folder."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer
from transformers.utils import logging

from asqp.engines import ENGINES, can_share_prefix
from asqp.model.backbone import Backbone, T5Backbone, has_bf16
from asqp.model.causal import CausalBackbone
from asqp.model.locate import Located, cached_config
from asqp.model.packed.backbone import PackedT5Backbone
from asqp.model.shared_prefix import SharedPrefixBackbone
from asqp.model.static.backbone import StaticT5Backbone
from asqp.model.static.check import static_fault
from asqp.model.static.workspace import WorkspaceCache

_DECODER_DROPOUTS = ("resid_pdrop", "embd_pdrop", "attn_pdrop", "attention_dropout", "hidden_dropout", "dropout")
#: For each weight, the most that static training holds: the plain engine's 16, a working copy and its gradient.
_STATIC_BYTES = 24


def load(
    name: str, dropout: float | None = None, device: str | None = None, frozen: bool = False, engine: str = "auto"
) -> Backbone:
    """In fp32, and on the GPU if this process has one.

    A decoder-only model whose own weights stay `frozen` is held in bf16 on a GPU that has it, at half the memory.
    """
    place = prepared_device(device)
    return backbone_of(*read_model(name, dropout, frozen and has_bf16(place)), place, engine)


def prepared_device(name: str | None) -> torch.device:
    place = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
    if place.type == "cuda":
        torch.set_float32_matmul_precision("high")  # TF32
        # cuDNN plans anew for each shape, and most batches have a new one. On an H100 it decodes 8 times as slowly.
        torch.backends.cuda.enable_cudnn_sdp(False)
    return place


def gpu_memory(place: torch.device) -> int:
    return torch.cuda.get_device_properties(place).total_memory


def read_model(name: str, dropout: float | None, half: bool) -> tuple[Any, Any]:
    """The model, on the CPU, and its tokenizer."""
    if not Path(name).is_dir():
        Located(name, name).complete_chat_template()
    return _read_cached(name, dropout, half) or _read(name, dropout, half)


def backbone_of(
    model: Any, tokenizer: Any, place: torch.device, engine: str = "auto", workspaces: WorkspaceCache | None = None
) -> Backbone:
    """On `engine`, or on the plain one if the model has no other. Graphs last as long as `workspaces`."""
    if engine not in ENGINES:
        raise ValueError(f"there is no engine {engine!r}. Give one of {', '.join(ENGINES)}.")
    config = model.config
    if config.model_type == "t5":
        return _t5_backbone(model, tokenizer, place, engine, workspaces)
    backbone: Backbone
    if engine != "plain" and can_share_prefix(config.to_dict()):
        backbone = SharedPrefixBackbone(model, tokenizer, place)
    else:
        backbone = (Backbone if config.is_encoder_decoder else CausalBackbone)(model, tokenizer, place)
    if engine not in ("auto", backbone.engine):
        backbone.fallback = f"This {config.model_type} model has no engine {engine}, so it runs on {backbone.engine}."
    return backbone


def _t5_backbone(
    model: Any, tokenizer: Any, place: torch.device, engine: str, workspaces: WorkspaceCache | None
) -> Backbone:
    fault = None
    if engine == "auto":  # it leaves graphs alone until `benchmarks/gpu.py` has shown them to work on a GPU
        has_room = place.type == "cuda" and _STATIC_BYTES * model.num_parameters() < gpu_memory(place)
        engine = "static" if has_room and not (fault := static_fault(place)) else "plain"
    if engine != "plain":
        return StaticT5Backbone(model, tokenizer, place, engine == "graphs", workspaces)
    backbone = (PackedT5Backbone if place.type == "cpu" else T5Backbone)(model, tokenizer, place)
    if fault:
        backbone.fallback = f"The static engine failed its check on this GPU ({fault}), so runs use the plain one."
    return backbone


def silence() -> None:
    """No warnings or progress bars from transformers, for a command that loads a model in the user's terminal."""
    logging.set_verbosity_error()
    logging.disable_progress_bar()


def _read_cached(name: str, dropout: float | None, half: bool) -> tuple[Any, Any] | None:
    """By its name, transformers asks the hub about a cached model even with `local_files_only`."""
    with suppress(Exception):  # not a hub name, or only partly downloaded: loading by name sees to both
        if config := cached_config(name):
            return _read(str(config.parent), dropout, half)
    return None


def _read(name: str, dropout: float | None, half: bool) -> tuple[Any, Any]:
    """Without `use_kernels=False`, transformers fetches and runs code from the hub on a GPU, and fails offline."""
    config = AutoConfig.from_pretrained(name)
    if config.is_encoder_decoder:
        if dropout is not None:
            setattr(config, "dropout_rate" if hasattr(config, "dropout_rate") else "dropout", dropout)
        model = AutoModelForSeq2SeqLM.from_pretrained(name, config=config, dtype=torch.float32, use_kernels=False)
    else:
        if dropout is not None:
            config.update({setting: dropout for setting in _DECODER_DROPOUTS if hasattr(config, setting)})
        dtype = torch.bfloat16 if half else torch.float32
        model = AutoModelForCausalLM.from_pretrained(name, config=config, dtype=dtype, use_kernels=False)
    tokenizer = AutoTokenizer.from_pretrained(name)
    # Without its files, transformers builds a tokenizer of special tokens alone, and says nothing.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 2:
        raise OSError(f"{name} has no tokenizer files. Save the tokenizer beside the model.")
    return model, tokenizer
