"""Writes the schema, and the docs' tables of keys and settings, from their declarations in `asqp/config`."""

import json
import re
from collections.abc import Iterable
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

from asqp.config.schema import sweep_schema
from asqp.config.settings import ABOUT, DEFAULTS
from asqp.config.spec import PROFILES, Prune, Spec
from asqp.config.validation import Key

ROOT = Path(__file__).parent.parent


def written_files() -> dict[Path, str]:
    """Each file as it should be."""
    page = (ROOT / "docs/sweeps.md").read_text()
    settings = [
        (name, about.help, about.described(), about.default or _shown(DEFAULTS[name])) for name, about in ABOUT.items()
    ]
    tables = {
        "Keys": _table(("Key", "Meaning", "Default"), [*_keys(Spec), ("profiles", PROFILES.help, "")]),
        "Settings": _table(("Setting", "Meaning", "Takes", "Default"), settings),
        "Pruning": _table(("Key", "Meaning", "Default"), _keys(Prune)),
    }
    for heading, table in tables.items():
        old = re.compile(r"^(\|.*\n)+", re.MULTILINE).search(page, page.index(f"\n## {heading}\n"))
        assert old, f"docs/sweeps.md has no table under {heading}"
        page = page[: old.start()] + table + page[old.end() :]
    schema = json.dumps(sweep_schema()) + "\n"
    return {ROOT / "docs/sweeps.md": page, ROOT / "sweeps/sweep.schema.json": schema}


def _keys(section: Any) -> list[tuple[str, ...]]:
    return [
        (field.name, key.help, key.default or _shown(field.default))
        for field in fields(section)
        for key in getattr(field.type, "__metadata__", ())
        if isinstance(key, Key)
    ]


def _shown(value: Any) -> str:
    if value in (MISSING, None, ()):
        return ""
    return "`" + json.dumps(value).replace('"', "") + "`"


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [header, ("---",) * len(header), *((f"`{name}`", *rest) for name, *rest in rows)]
    return "".join(f"| {' | '.join(line)} |\n".replace("|  |", "| |") for line in lines)


if __name__ == "__main__":
    for path, text in written_files().items():
        path.write_text(text)
