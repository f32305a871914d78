"""A table as terminal text, Markdown, LaTeX and CSV. In each of them a user's text stays text."""

import re
from collections.abc import Sequence

import polars as pl
from rich.cells import cell_len

from asqp.errors import printable
from asqp.report.tables import Table

_TEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after \\ it would open an optional argument, as would *
    "*": "{*}",
    "±": r"$\pm$",
}


def _aligned(rows: Sequence[Sequence[str]], left: int) -> list[list[str]]:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(text: str, column: int) -> str:
        padding = " " * (widths[column] - cell_len(text))
        return text + padding if column < left else padding + text

    return [[padded(text, column) for column, text in enumerate(row)] for row in rows]


def as_text(table: Table) -> str:
    header, *rows = _aligned([list(map(printable, row)) for row in (table.header, *table.rows)], table.left)
    rule = ["-" * cell_len(name) for name in header]
    body = ["  ".join(row).rstrip() for row in (header, rule, *rows)] if rows else []
    return "\n".join([printable(table.title), *body, *map(printable, table.notes)]) + "\n"


def _markdown(text: str) -> str:
    # An underscore inside a word means nothing in Markdown, and `top_k` should stay readable.
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def as_markdown(table: Table) -> str:
    header, *rows = _aligned([list(map(_markdown, row)) for row in (table.header, *table.rows)], table.left)
    rule = ["---" if column < table.left else "--:" for column in range(len(header))]
    body = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
    return "\n".join([f"**{_markdown(table.title)}**", "", *body, "", *map(_markdown, table.notes)]) + "\n"


def _tex(text: str) -> str:
    return "".join(_TEX.get(character, character) for character in printable(text))


def as_latex(table: Table) -> str:
    header, *rows = (" & ".join(map(_tex, row)) + r" \\" for row in (table.header, *table.rows))
    columns = "l" * table.left + "r" * (len(table.header) - table.left)
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table*}",
        r"\centering\small",
        rf"\begin{{tabular}}{{{columns}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
        rf"\caption{{{_tex(' '.join([table.title + '.', *table.notes]))}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def as_csv(frame: pl.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return frame.with_columns(pl.col(pl.String).str.replace(r"^([=+\-@\t\r])", "'$1")).write_csv()
