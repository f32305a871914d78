"""Which W&B server the user has, and whether they are logged in to it."""

import netrc
import os
from contextlib import suppress
from urllib.parse import urlsplit

import wandb
from wandb.sdk.lib.urls import DEFAULT_BASE_URL, forge_upstream_url


def recorded_setting(name: str) -> str | None:
    """What commands such as `wandb offline` and `wandb login --host` have recorded."""
    return wandb.Settings().read_system_settings().all().get(name)


def server() -> str:
    return os.environ.get("WANDB_BASE_URL") or recorded_setting("base_url") or DEFAULT_BASE_URL


def logged_in() -> bool:
    """Whether W&B would find a key without asking for one. The key itself is not read out."""
    if os.environ.get("WANDB_API_KEY"):
        return True
    # The hosted service has a new name and an old one, and a key stored under either will do.
    hosts = {urlsplit(url).netloc for url in (server(), forge_upstream_url(server()))}
    with suppress(OSError, netrc.NetrcParseError):
        return not hosts.isdisjoint(netrc.netrc(os.environ.get("NETRC")).hosts)
    return False
