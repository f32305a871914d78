"""A table as terminal text, Markdown, LaTeX and CSV. In each of them a user's text stays text."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from unicodedata import normalize

import polars as pl
from rich.cells import cell_len

from asqp.errors import InputError, printable, quoted
from asqp.report.data_warnings import WARNING
from asqp.report.table import Table

_TEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "[": "{[}",  # after \\ it would open an optional argument, as would *
    "*": "{*}",
    "±": r"$\pm$",
}
#: What pdfLaTeX can set with no package: ASCII, letters with a common accent, and a few more.
_SETTABLE = re.compile(
    "[ -~\xdf\xe6\xc6\xf8\xd8\u0153\u0152\u0142\u0141\u2013\u2014\u2018\u2019\u201c\u201d\u2026]"
    "|[aeiouAEIOU][\u0300-\u0302\u0308]|[anoANO]\u0303|[aA]\u030a|[cC]\u0327|[cnsyzCNSYZ]\u0301|[cerszCERSZ]\u030c"
)
_ROWS_PER_PAGE = 36
#: LaTeX measures a caption as one line.
_CAPTION_LIMIT = 2000


def _cells(table: Table, escape: Callable[[str], str], marks: Mapping[str, str]) -> list[list[str]]:
    """The rows, escaped. `marks` has a format for `best` and one for `second`."""
    rows = [list(map(escape, row)) for row in table.rows]
    for (row, column), mark in table.marks.items():
        rows[row][column] = marks.get(mark, "{}").format(rows[row][column])
    return rows


def spans(table: Table) -> list[tuple[str, int, int]]:
    """Each heading above the header, with its first column and its number of columns."""
    runs = [(name, list(columns)) for name, columns in groupby(range(len(table.groups)), table.groups.__getitem__)]
    return [(name, columns[0], len(columns)) for name, columns in runs]


def _aligned(rows: Sequence[Sequence[str]], left: int, least: Mapping[int, int] = {}) -> list[list[str]]:
    widths = [max(least.get(n, 0), *map(cell_len, column)) for n, column in enumerate(zip(*rows, strict=True))]

    def padded(text: str, column: int) -> str:
        padding = " " * (widths[column] - cell_len(text))
        return text + padding if column < left else padding + text

    return [[padded(text, column) for column, text in enumerate(row)] for row in rows]


def as_text(table: Table, styled: bool = False) -> str:
    """`styled` sets the best in bold and underlines the second, for a terminal."""
    if not table.rows:
        return "\n".join(map(printable, [table.caption or table.title, *table.notes])) + "\n"
    plain = [list(map(printable, table.header)), *_cells(table, printable, {})]
    widths, least, above = list(map(cell_len, _aligned(plain, table.left)[0])), {}, []
    for name, start, count in spans(table):
        room = sum(widths[start : start + count]) + 2 * (count - 1)
        lack = cell_len(name := printable(name)) - room
        least[start] = widths[start] + max(lack, 0)
        above.append(name + " " * -lack)
    header, *rows = _aligned(plain, table.left, least)
    for (row, column), mark in table.marks.items() if styled else ():
        rows[row][column] = re.sub(r"\S.*", rf"\033[{1 if mark == 'best' else 4}m\g<0>\033[0m", rows[row][column])
    rule = ["-" * cell_len(name) for name in header]
    body = ["  ".join(row).rstrip() for row in (above, header, rule, *rows) if row]
    return "\n".join([printable(table.caption or table.title), *body, *map(printable, table.notes)]) + "\n"


def _markdown(text: str) -> str:
    # An underscore inside a word means nothing in Markdown, and `top_k` should stay readable.
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def as_markdown(table: Table) -> str:
    body = []
    if table.header:
        groups = table.groups or [""] * len(table.header)
        names = [
            _markdown(f"{group}: {name}" if group else name) for group, name in zip(groups, table.header, strict=True)
        ]
        header, *rows = _aligned(
            [names, *_cells(table, _markdown, {"best": "**{}**", "second": "<u>{}</u>"})], table.left
        )
        rule = ["---" if column < table.left else "--:" for column in range(len(header))]
        body = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
    return (
        "\n".join([f"**{_markdown(table.caption or table.title)}**", "", *body, "", *map(_markdown, table.notes)])
        + "\n"
    )


@lru_cache(maxsize=4096)
def _tex(text: str) -> str:
    text = "".join(map(_tex_character, normalize("NFC", printable(text))))
    return re.sub(r"-(?=-)", "-{}", re.sub(r"(^|(?<=\{\[\})|(?<=, ))-(?=\d)", "$-$", text))


def _tex_character(character: str) -> str:
    if character.isascii() or character in _TEX or _SETTABLE.fullmatch(normalize("NFD", character)):
        return _TEX.get(character, character)
    # XeLaTeX and LuaLaTeX take any script. pdfLaTeX would stop.
    return rf"\ifdefined\Umathchar{{{character}}}\else{{[U+{ord(character):04X}]}}\fi{{}}"


def captioned(table: Table, caption: str | None, label: str | None) -> Table:
    """With those of `--caption` and `--label`."""
    if label is not None and not re.fullmatch(r"[\w:.+/-]{1,200}", label, re.ASCII):
        raise InputError(f"--label: {quoted(label)} is not allowed. Give letters, digits and :._+/-, such as tab:main.")
    if len(caption := " ".join((caption or "").split())) > _CAPTION_LIMIT:
        raise InputError(f"--caption: it is over the limit of {_CAPTION_LIMIT:,} characters. Shorten it.")
    return replace(table, caption=caption or None, label=label)


def as_latex(table: Table) -> str:
    """A table too wide for the page shrinks if graphicx is loaded, and one too long goes on in further floats."""
    head = [" & ".join(map(_tex, table.header)) + r" \\"]
    if table.groups:
        names = [rf"\multicolumn{{{count}}}{{c}}{{{_tex(name)}}}" for name, _, count in spans(table)]
        rules = [rf"\cmidrule(lr){{{start + 1}-{start + count}}}" for name, start, count in spans(table) if name]
        head = [" & ".join(names) + r" \\", " ".join(rules), *head]
    traces: dict[int, dict[str, None]] = {}
    for (row, _), runs in table.runs.items():
        traces.setdefault(row, {})[printable(runs)] = None
    rows = [
        " & ".join(row) + r" \\" + (f" % runs: {'; '.join(traces[index])}" if index in traces else "")
        for index, row in enumerate(_cells(table, _tex, {"best": r"\textbf{{{}}}", "second": r"\underline{{{}}}"}))
    ]
    columns = "l" * table.left + "r" * (len(table.header) - table.left) or "l"
    lines = [r"% Needs \usepackage{booktabs}. With \usepackage{graphicx}, a wide table shrinks to fit."]
    # Warnings stand under the caption, which LaTeX measures as one line and so cannot be of any length. All notes
    # stand under one that the user wrote.
    notes = [note for note in table.notes if not (table.caption or note.startswith(WARNING))]
    warnings = [rf"\par{{\footnotesize\raggedright {_tex(note)}\par}}" for note in table.notes if note not in notes]
    for first in range(0, len(rows) or 1, _ROWS_PER_PAGE):
        caption = table.caption or " ".join([table.title + ".", *notes])
        caption = f"{(table.caption or table.title).rstrip('.')}, continued." if first else caption
        lines += [
            *[r"\clearpage"] * bool(first),
            r"\begin{table*}" + r"\addtocounter{table}{-1}" * bool(first),
            r"\centering\small\providecommand{\resizebox}[3]{#3}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            *(r"\toprule", *head, r"\midrule", *rows[first : first + _ROWS_PER_PAGE], r"\bottomrule"),
            r"\end{tabular}}",
            rf"\caption{{{_tex(caption)}}}",
            *[rf"\label{{{table.label}}}"] * bool(table.label and not first),
            *warnings,
            r"\end{table*}",
        ]
    return "\n".join(lines) + "\n"


def as_csv(frame: pl.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    formula = r"^([=+\-@\t\r])"
    frame = frame.with_columns(pl.col(pl.String).str.replace(formula, "'$1"))
    return frame.rename(lambda name: re.sub(formula, r"'\1", name)).write_csv()
