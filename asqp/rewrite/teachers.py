"""Teachers: who writes the training rewrites and the adversarial test set."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar, NamedTuple
from unicodedata import normalize

from asqp.addresses import Workdir
from asqp.config.plugins import plugin_of
from asqp.data.formats.objects import rows
from asqp.data.quads import Example, tidy
from asqp.digests import digest
from asqp.errors import InputError, quoted, suggestion
from asqp.files import read_text
from asqp.registry import TEACHERS, Component, register
from asqp.rewrite import rules

PROBES = ("contrastive", "inversion", "embedding")
KINDS = ("harden", "normalize", *PROBES)
#: The rewrites that come with the dataset `sample`.
BUNDLED = Path(__file__).parent.parent / "data" / "sample" / "rewrites.jsonl"


class Unusable(NamedTuple):
    """A teacher's reply that holds no rewrite for the gate to judge."""

    text: str
    reason: str


class TeacherRequest(NamedTuple):
    """What a built-in teacher may need beside its name."""

    #: What follows the colon in `file:PATH` or `api:MODEL`.
    argument: str
    relative_to: Path
    workdir: Workdir
    tries: int
    gate: str


class Teacher(Component):
    """Writes the rewrites for `augment` and for `attack`. The gate checks each of them."""

    registry = TEACHERS
    #: Changes whenever the teacher's answers may. A plugin's teacher is given one that follows its source.
    identity: str

    @abstractmethod
    def candidates(self, example: Example, kind: str) -> Iterable[str | Unusable]:
        """Rewrites of the example's text, the best first, or none. `kind` is one of `KINDS`."""

    @classmethod
    def check(cls, name: str) -> None:
        if name == "none":
            raise InputError("`attack: none` means no attack. Give your teacher another name.")

    @classmethod
    def requested(cls, request: TeacherRequest) -> "Teacher":
        return cls.create()


@register("rules")
class RuleTeacher(Teacher):
    identity = f"rules:{rules.VERSION}"

    def __init__(self, version: int = rules.VERSION) -> None:
        self._version, self.identity = version, f"rules:{version}"

    def candidates(self, example: Example, kind: str) -> list[str]:
        text = rules.rewrite(example, kind, self._version)
        return [] if text is None else [text]

    @classmethod
    def requested(cls, request: TeacherRequest) -> Teacher:
        """The `terms` gate goes with the first version of the rules."""
        return cls(1 if request.gate == "terms" else rules.VERSION)


@register("file")
class FileTeacher(Teacher):
    """Rewrites that were written beforehand, by anyone."""

    argument: ClassVar[str | None] = "PATH"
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

    @classmethod
    def requested(cls, request: TeacherRequest) -> Teacher:
        return cls(request.relative_to / Path(request.argument).expanduser())


@register("bundled")
class BundledTeacher(FileTeacher):
    """The rewrites that come with the dataset `sample`."""

    argument = None

    @classmethod
    def requested(cls, request: TeacherRequest) -> Teacher:
        return cls(BUNDLED)


def load_teacher(
    name: str, relative_to: Path = Path(), workdir: Workdir = Path("runs"), tries: int = 3, gate: str = "full"
) -> Teacher:
    """An `api:` teacher stores its replies in `workdir`."""
    title, _, argument = name.partition(":")
    if not TEACHERS.accepts(name):
        known = TEACHERS.spellings()
        raise InputError(f"{quoted(name)}: there is no such teacher. Use {', '.join(known)}.{suggestion(name, known)}")
    teacher: Teacher = TEACHERS[title].requested(TeacherRequest(argument, relative_to, workdir, tries, gate))
    if plugin := plugin_of(TEACHERS, title):
        teacher.identity = f"{name}:{plugin.identity}"
    return teacher
