"""The ways to compute a run. They have the same maths, so the engine is in no key. docs/engines.md compares them."""

from collections.abc import Mapping
from typing import Any

ENGINES = ("auto", "plain", "static", "graphs")
_SHARE_PREFIXES = ("gpt2", "llama", "mistral", "qwen2", "qwen3")


def can_share_prefix(config: Mapping[str, Any]) -> bool:
    """Whether a chat model is known to attend to all earlier tokens, and to mix tokens nowhere else."""
    has_window = config.get("sliding_window") and config.get("use_sliding_window", True)
    return config.get("model_type") in _SHARE_PREFIXES and not has_window
