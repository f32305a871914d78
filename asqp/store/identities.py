"""Keeping the keys of local models valid in a work directory that a release before 0.5 began.

Those releases knew a model's folder by a sample of its bytes. The first content that is launched with a given sample
is pinned to it, and keeps the old identity. Any other content goes by the digest of all its bytes.
"""

from collections.abc import Iterable
from contextlib import suppress

from asqp.model.locate import Located
from asqp.store.store import Store

#: From an identity by sample to the identity of the content that it stands for. `None` in a later work directory.
Pins = dict[str, str] | None
_DOCUMENT = ("models", "pinned")


def pinned_models(store: Store) -> Pins:
    return (store.document(*_DOCUMENT) or {}) if store.begun_with_sampled_models() else None


def identity_in(pins: Pins, model: Located) -> str:
    if pins is not None and model.sampled and pins.get(model.sampled, model.identity) == model.identity:
        return model.sampled
    return model.identity


def with_first_seen(pins: Pins, models: Iterable[Located]) -> Pins:
    """The pins, and for each sample that has none the first of the models that has that sample."""
    return None if pins is None else {m.sampled: m.identity for m in reversed(list(models)) if m.sampled} | pins


def pin_models(store: Store, models: Iterable[Located]) -> None:
    if (more := with_first_seen(pins := pinned_models(store), models)) and more != pins:
        with suppress(OSError):  # a full disk is for the tasks to report
            store.add_document(*_DOCUMENT, more)
