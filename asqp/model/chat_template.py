"""Making sure that a chat model in the hub's cache has its chat template. This needs no torch.

A download that was interrupted, or that took only some files, can lack it. transformers then loads the tokenizer
without a word, and every prompt is another than the model was tuned on.
"""

import re
from pathlib import Path

from asqp.errors import InputError, quoted
from asqp.model.hub import fetch_file

_SETTINGS, _TEMPLATE = "tokenizer_config.json", "chat_template.jinja"
_CHAT_NAME = re.compile(r"instruct|chat|-it\b", re.IGNORECASE)
_TURN_MARKERS = (b"<|im_end|>", b"<|eot_id|>", b"<end_of_turn>", b"[/INST]", b"<|end|>")


def complete_chat_template(name: str) -> str | None:
    """Fetches the files that may hold the template of a cached decoder-only model.

    Without the hub, it raises `InputError` for what looks like a chat model, and returns a note for any other.
    """
    import huggingface_hub as hub

    cached = {file: hub.try_to_load_from_cache(name, file) for file in (_SETTINGS, _TEMPLATE)}
    settings = Path(path).read_bytes() if isinstance(path := cached[_SETTINGS], str) else b""
    if isinstance(cached[_TEMPLATE], str) or re.search(rb'"chat_template"\s*:\s*["\[]', settings):
        return None
    # The cache gives `None` for a file of which it knows nothing, and a marker for one that the model does not have.
    if not (unknown := [file for file, found in cached.items() if found is None and not _ask_for(name, file)]):
        return None
    lack = f"the model cache has no {' or '.join(unknown)} of {quoted(name)}, and the hub cannot be reached"
    if _SETTINGS in unknown or _CHAT_NAME.search(name) or any(marker in settings for marker in _TURN_MARKERS):
        raise InputError(
            f"{lack}. Without its chat template the model would get other prompts. Connect once to fetch it, or give "
            "a folder that holds the whole model."
        )
    return f"Taken for a model without a chat template, since {lack}."


def _ask_for(name: str, file: str) -> bool:
    """Whether the hub answered, with the file or with its absence."""
    try:
        fetch_file(name, file)
    except Exception as error:  # the hub's errors, its HTTP library's and the system's share no base class
        return getattr(getattr(error, "response", None), "status_code", None) in (403, 404)
    return True
