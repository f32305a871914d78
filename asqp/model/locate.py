"""Finding a backbone and reading its configuration, without torch and without fetching its weights."""

import json
import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from asqp.digests import digest
from asqp.engines import can_share_prefix
from asqp.errors import InputError, quoted
from asqp.files import read_text
from asqp.model.chat_template import complete_chat_template
from asqp.model.file_digests import sampled_digest, whole_digest
from asqp.model.hub import fetch_file

_WEIGHTS = (".safetensors", ".bin")


class HubUnreachable(InputError):
    """The model may exist, but that cannot be told from here."""


@dataclass(frozen=True)
class Located:
    #: For `load`: a hub name or an absolute path.
    source: str
    #: For keys: the hub name, or a digest of the folder's content.
    identity: str
    #: The identity that releases before 0.5 gave the folder, if it is another.
    sampled: str | None = field(default=None, compare=False)

    @cached_property
    def _found(self) -> dict[str, Any] | InputError:
        """The hub is asked once, so that all of a launch goes by one answer."""
        path = Path(self.source)
        try:
            return _read_config(path / "config.json" if path.is_absolute() else _hub_config(self.source))
        except InputError as error:
            return error

    def is_decoder_only(self) -> bool:
        """False for a model that cannot be found, which `parameters` reports."""
        if self._is_named_t5():
            return False
        if isinstance(self._found, HubUnreachable):  # its weights may have left the cache since a sweep ended
            return (cached := cached_config(self.source)) is not None and _is_decoder_only(_read_config(cached))
        return isinstance(self._found, dict) and _is_decoder_only(self._found)

    def check_encoder(self, method: str) -> None:
        """Raises `InputError` unless the model is a BERT-like encoder."""
        if isinstance(config := self._found, InputError):
            raise config
        if config.get("is_encoder_decoder") or _is_decoder_only(config):
            raise InputError(
                f"{method} tags tokens with a BERT-like encoder, and {self.source} writes text. Give it one, as with "
                f"`overrides: [{{when: {{method: {method}}}, set: {{backbone: google-bert/bert-base-uncased}}}}]`."
            )

    def is_bart(self) -> bool:
        return not self._is_named_t5() and isinstance(self._found, dict) and self._found.get("model_type") == "bart"

    def _is_named_t5(self) -> bool:
        """This spares a request to the hub."""
        name = self.source.rpartition("/")[2].lower()
        return self.identity == self.source and bool(re.search(r"(^|[-_])(m|um|by)?t5([-_]|$)", name))

    def complete_chat_template(self) -> str | None:
        """See `complete_chat_template`. A folder is taken as it is, and a model that is not cached comes whole."""
        if Path(self.source).is_absolute() or not (config := cached_config(self.source)):
            return None
        applies = _has_weights(config.parent) and _is_decoder_only(_read_config(config))
        return complete_chat_template(self.source) if applies else None

    def can_share_prefix(self) -> bool:
        return isinstance(self._found, dict) and can_share_prefix(self._found)

    def adapter_parameters(self, rank: int) -> int:
        """About how many weights LoRA adds."""
        config = self._found if isinstance(self._found, dict) else {}
        return rank * _layers(config) * _width(config) * (22 if _is_decoder_only(config) else 44)

    def shape(self) -> tuple[int, int]:
        """The number of layers that a token passes, and the weights of the embedding table."""
        config = self._found if isinstance(self._found, dict) else {}
        layers = _layers(config) * (2 if config.get("is_encoder_decoder", not config) else 1)
        return layers, config.get("vocab_size", 32_000) * _width(config)

    def parameters(self, generative: bool = True) -> int:
        """About how many weights the model has. Raises `InputError` if it is missing, or must write text and cannot."""
        if isinstance(config := self._found, InputError):
            raise config
        if _is_decoder_only(config):
            return _decoder_parameters(config)
        if not (generative or config.get("is_encoder_decoder")):
            return _encoder_parameters(config)
        if not config.get("is_encoder_decoder"):
            raise InputError(
                f"{self.source} is not an encoder-decoder or a decoder-only language model, so it cannot write quads. "
                "Use one such as google-t5/t5-base or Qwen/Qwen2.5-7B-Instruct."
            )
        width = _width(config)
        inner = config.get("d_ff") or config.get("encoder_ffn_dim") or 4 * width
        gated = "gated" in config.get("feed_forward_proj", "")
        layer_pair = 12 * width * width + 2 * (2 + gated) * width * inner
        return int(_layers(config) * layer_pair + (1 + gated) * config.get("vocab_size", 32_000) * width)


def _is_decoder_only(config: dict[str, Any]) -> bool:
    classes = map(str, config.get("architectures") or ())
    return not config.get("is_encoder_decoder") and any(n.endswith(("ForCausalLM", "LMHeadModel")) for n in classes)


def _width(config: dict[str, Any]) -> int:
    return int(config.get("d_model") or config.get("hidden_size") or config.get("n_embd") or config.get("dim") or 1024)


def _layers(config: dict[str, Any]) -> int:
    names = ("num_layers", "encoder_layers", "num_hidden_layers", "n_layer", "n_layers")
    return int(next(filter(None, map(config.get, names)), 12))


def _encoder_parameters(config: dict[str, Any]) -> int:
    width = _width(config)
    layer = 4 * width * width + 2 * width * (config.get("intermediate_size") or 4 * width)
    return int(_layers(config) * layer + config.get("vocab_size", 32_000) * width)


def _decoder_parameters(config: dict[str, Any]) -> int:
    width, layers = _width(config), _layers(config)
    heads = config.get("num_attention_heads") or 1
    attention = 2 * width * width * (1 + (config.get("num_key_value_heads") or heads) / heads)
    feed_forward = 3 * width * config["intermediate_size"] if config.get("intermediate_size") else 8 * width * width
    tables = 1 if config.get("tie_word_embeddings", True) else 2
    return int(layers * (attention + feed_forward) + tables * config.get("vocab_size", 32_000) * width)


def locate(name: str, relative_to: Path = Path()) -> Located:
    folder = relative_to / os.path.expanduser(name)  # noqa: PTH111 (never raises)
    if not os.path.isdir(folder):  # noqa: PTH112
        if name.startswith((".", "/", "~")) or name.count("/") > 1:
            raise InputError(
                f"{folder} is not a folder. Give a model's folder, or a hub name such as google-t5/t5-base."
            )
        return Located(name, name)
    files = sorted(path for path in folder.iterdir() if path.suffix in (*_WEIGHTS, ".json", ".model", ".txt"))
    check_model_folder(folder)
    if Located(str(folder.resolve()), "").is_decoder_only():  # the chat template is part of every prompt
        files += folder.glob("*.jinja")
    whole, sampled = (
        f"folder:{digest({path.name: digest_of(path) for path in files})}"
        for digest_of in (whole_digest, sampled_digest)
    )
    return Located(str(folder.resolve()), whole, None if sampled == whole else sampled)


def check_model_folder(folder: Path) -> None:
    """Without its files, transformers builds a tokenizer that knows no word, and says nothing."""
    names = [path.name for path in folder.iterdir()]
    found = {
        "config.json": "config.json" in names,
        "weights": _has_weights(folder),
        "a tokenizer": any(name.startswith(("tokenizer.", "spiece.", "sentencepiece.", "vocab.")) for name in names),
    }
    if lacking := [part for part, there in found.items() if not there]:
        raise InputError(
            f"{folder} lacks {' and '.join(lacking)}. Write the model and its tokenizer there with save_pretrained."
        )


def _has_weights(folder: Path) -> bool:
    return any(path.suffix in _WEIGHTS for path in folder.iterdir())


def _read_config(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(path)))
    except (ValueError, TypeError):
        raise InputError(f"{path}: this is not a model's configuration. Save or download the model again.") from None


def cached_config(name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    return Path(found) if isinstance(found := try_to_load_from_cache(name, "config.json"), str) else None


def without_the_hub(name: str, *files: str) -> str:
    """The folder of a model that is cached with its weights, its tokenizer and these files, or else the name.

    By its name, transformers asks the hub about a cached model.
    """
    if Path(name).is_dir() or not (config := cached_config(name)):
        return name
    is_whole = _has_weights(config.parent) and all(config.with_name(f).exists() for f in ("tokenizer.json", *files))
    return str(config.parent) if is_whole else name


def _hub_config(name: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub as hub  # a third of a second, which a finished sweep need not spend

    try:
        cached = cached_config(name)
        # An earlier check leaves the configuration in the cache without the weights.
        if cached and _has_weights(cached.parent):
            return cached
        return fetch_file(name, "config.json")
    except Exception as error:  # the hub's errors, its HTTP library's and the system's share no base class
        status = getattr(getattr(error, "response", None), "status_code", None)
        if isinstance(error, hub.errors.GatedRepoError):
            raise InputError(
                f"{quoted(name)} is a gated model. Accept its terms on its page of the hub, then run `hf auth login` "
                "or set HF_TOKEN."
            ) from None
        if status in (401, 403, 404) or isinstance(error, hub.errors.HFValidationError):
            raise InputError(
                f"{quoted(name)} is not a folder, and the hub has no such model that you may read. "
                "Check the name; for a gated or private model, run `hf auth login`."
            ) from None
        raise HubUnreachable(
            f"{quoted(name)} is not a folder or in the model cache, and the hub cannot be reached "
            f"({type(error).__name__}). Connect once to fetch it, or give a folder that holds the model."
        ) from None
