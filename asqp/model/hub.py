"""Fetching one small file of a model from the hub, without torch."""

from pathlib import Path


def fetch_file(name: str, file: str) -> Path:
    """One request that gives up early comes first, since the download itself retries for a long time."""
    import huggingface_hub as hub

    hub.get_hf_file_metadata(hub.hf_hub_url(name, file), timeout=5)
    return Path(hub.hf_hub_download(name, file))
