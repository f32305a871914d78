"""Teachers: who writes the training rewrites and the adversarial test set."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Protocol
from unicodedata import normalize

from asqp.data.formats.objects import rows
from asqp.data.quads import Example, tidy
from asqp.digests import digest
from asqp.errors import InputError, quoted, suggestion
from asqp.files import read_text
from asqp.rewrite import rules

PROBES = ("contrastive", "inversion", "embedding")
KINDS = ("harden", "normalize", *PROBES)
#: The rewrites that come with the dataset `sample`.
BUNDLED = Path(__file__).parent.parent / "data" / "sample" / "rewrites.jsonl"


class Unusable(NamedTuple):
    """A teacher's reply that holds no rewrite for the gate to judge."""

    text: str
    reason: str


class Teacher(Protocol):
    #: Changes whenever the teacher's answers may.
    identity: str

    def candidates(self, example: Example, kind: str) -> Iterable[str | Unusable]:
        """Unverified rewrites of one kind, the best first."""
        ...


class RuleTeacher:
    identity = f"rules:{rules.VERSION}"

    def __init__(self, version: int = rules.VERSION) -> None:
        self._version, self.identity = version, f"rules:{version}"

    def candidates(self, example: Example, kind: str) -> list[str]:
        text = rules.rewrite(example, kind, self._version)
        return [] if text is None else [text]


class FileTeacher:
    """Rewrites that were written beforehand, by anyone."""

    _SHAPE = 'A line is {"source": "original sentence", "kind": "normalize", "text": "rewrite"}.'

    def __init__(self, path: Path) -> None:
        self._texts: dict[tuple[str, str], list[str]] = defaultdict(list)
        for place, row in rows(read_text(path), path, self._SHAPE):
            match row:
                case {"source": str(source), "kind": str(kind), "text": str() | None as text}:
                    if (kind := normalize("NFKC", kind).strip().lower()) not in KINDS:
                        raise InputError(
                            f"{place}: {quoted(kind)} is not a kind of rewrite. "
                            f"Use {', '.join(KINDS)}.{suggestion(kind, KINDS)}"
                        )
                    self._texts[tidy(source), kind].append(text or "")
                case _:
                    raise InputError(f"{place}: the line needs the strings source, kind and text. {self._SHAPE}")
        if not self._texts:
            raise InputError(f"{path}: the file has no rewrites. {self._SHAPE}")
        self.identity = f"file:{digest(sorted(self._texts.items()))}"

    def candidates(self, example: Example, kind: str) -> list[str]:
        return self._texts.get((tidy(example.text), kind), [])


def load_teacher(
    name: str, relative_to: Path = Path(), workdir: Path = Path("runs"), tries: int = 3, gate: str = "full"
) -> Teacher:
    """An `api:` teacher stores its replies in `workdir`. The `terms` gate goes with the first version of the rules."""
    if name == "rules":
        return RuleTeacher(1 if gate == "terms" else rules.VERSION)
    if name == "bundled":
        return FileTeacher(BUNDLED)
    if name.startswith("file:"):
        return FileTeacher(relative_to / Path(name.removeprefix("file:")).expanduser())
    if name.startswith("api:") and name != "api:":
        from asqp.rewrite.api.teacher import ApiTeacher  # which imports this module

        return ApiTeacher(name.removeprefix("api:"), workdir, tries)
    raise InputError(
        f"{quoted(name)}: there is no such teacher. Use rules, bundled, file:PATH or api:MODEL."
        f"{suggestion(name, ('rules', 'bundled'))}"
    )
