"""Scores of parts of the task: of some of a quad's elements, and of quads with implicit or with explicit terms."""

from collections.abc import Sequence

from asqp.data.quads import Quad
from asqp.errors import InputError, quoted, suggestion
from asqp.metrics.f1 import Counts, count, count_elements, total

#: A sentence's gold quads and its predicted ones.
Pair = tuple[Sequence[Quad], Sequence[Quad | None]]
SUBTASKS = {
    "tasd": ("aspect", "category", "polarity"),
    "aste": ("aspect", "opinion", "polarity"),
    "aope": ("aspect", "opinion"),
}
#: Whether the aspect is implicit, and whether the opinion is. The names are those of Cai et al. 2021.
TERMS = {"ea_eo": (False, False), "ia_eo": (True, False), "ea_io": (False, True), "ia_io": (True, True)}


def of_elements(pairs: Sequence[Pair], elements: Sequence[str]) -> Counts:
    return total(count_elements(*pair, elements) for pair in pairs)


def subtask_counts(pairs: Sequence[Pair]) -> dict[str, Counts]:
    return {name: of_elements(pairs, elements) for name, elements in SUBTASKS.items()}


def term_counts(pairs: Sequence[Pair]) -> dict[str, Counts]:
    """Over whole quads. A predicted quad counts where its own terms put it, so one that was not parsed is in none."""

    def among(quads: Sequence[Quad | None], kind: tuple[bool, bool]) -> list[Quad]:
        tidied = (quad.tidied() for quad in quads if quad)
        return [quad for quad in tidied if (quad.aspect is None, quad.opinion is None) == kind]

    return {
        name: total(count(among(gold, kind), among(predicted, kind)) for gold, predicted in pairs)
        for name, kind in TERMS.items()
    }


def checked_elements(given: str | Sequence[str], option: str) -> tuple[str, ...]:
    """From names with commas between them, or from the name of a subtask."""
    words = [word.strip().lower() for word in (given.split(",") if isinstance(given, str) else map(str, given))]
    known = {name: (name,) for name in Quad._fields} | SUBTASKS
    for word in words or [""]:
        if word not in known:
            raise InputError(
                f"{option}: {quoted(word)} is not an element. Give some of {','.join(Quad._fields)}, "
                f"or one of {', '.join(SUBTASKS)}.{suggestion(word, known)}"
            )
    return tuple(name for name in Quad._fields if any(name in known[word] for word in words))
