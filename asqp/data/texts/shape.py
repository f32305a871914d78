"""Whether lines that have no header are review text, or a table or labels in a format that cannot be read."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence

DELIMITERS = "\t;,|"
_POLARITY = r"(?i:pos(?:itive)?|neg(?:ative)?|neu(?:tral)?)"
#: What no review holds.
_MARKS = re.compile(
    "|".join(
        (
            rf"[^#]####(?:\s*[\[({{]|\S+=\S|\S*\d, ?-?\d|\S.*[|,;\t]{_POLARITY}\b)",
            r"\b(?:polarity|sentiment|category)=['\"]",
            r"""^[\[({]+\s*['"]\w+['"]:""",  # a dict as Python prints it
            rf"""['"][,:] ?['"]{_POLARITY}['"](?:\s*[\])}}]|,.*[\])}}])""",
            r"\$T\$|__label__|\[(?:AT|AC|OT|SP)\]",
        )
    )
)
#: What an odd review may hold too.
_SIGNS = re.compile(
    "|".join(
        (
            rf"[^#]####(?:\S.*(?:=|\d, ?-?\d)|.*\b{_POLARITY}\b)",
            r"^<(?!/?(?i:p|br|b|i|u|a|em|strong|div|span)\b)[A-Za-z/?!].*>$",  # XML, but not a scraped review's HTML
            r"""^[\[({]+\s*['"].*[\])}],?$""",  # a list as Python prints it
            rf"""['"]{_POLARITY}['"]\s*[\])}},]|, ?{_POLARITY} ?[,)].*\)$|\((?:[^(),]+,){{2,3}} ?{_POLARITY}\)""",
            r"^\S+(?:\s+\S+){0,8}\s(?:O|[BI]-[A-Z][\w#-]*)$|\w[/=]O\s\S+[/=]\w|\w\[[+-]\d\]",  # a tag for each word
            r"^(?:- )?(?:aspect|category|opinion|polarity|quads):",  # YAML
        )
    )
)
#: Within a number, and within Chinese or Japanese, prose too has no space after a comma.
_COMMA_OF_PROSE = re.compile(r"(?<=\d),(?=\d{3}\b|\d+ )|(?<=[\u3040-\u9fff])[,;](?=[\u3040-\u9fff])")
#: So many reviews do not have the same number of delimiters by chance.
_ROWS_ALIKE = 5
#: Of a line, what is looked at.
_START, _END = 3000, 1000


def unnamed_table(head: Sequence[str], is_csv: bool) -> int | None:
    """The first line of a table whose header names no column of texts, if these lines are one."""
    head = [_COMMA_OF_PROSE.sub("", line[:_START]) for line in head]
    for delimiter in DELIMITERS:
        rows = [list(filter(None, row)) for row in split_rows(head, delimiter)]
        width = max(widths := Counter(map(len, rows)), key=lambda width: (widths[width], width), default=0)
        if width < 2 or 2 * len(alike := [row for row in rows if len(row) == width]) <= len(rows):
            continue
        tight = is_tight(head[len(head) // 2 :], delimiter)
        has_names = len(alike) > 1 and all(map(str.isidentifier, alike[0])) and is_tight(head[:1], delimiter)
        columns = list(zip(*alike[has_names or len(alike) > 2 :], strict=True))  # the first row may be a header
        if any(all(re.fullmatch(_POLARITY, cell) for cell in column) for column in columns):
            is_table = tight or len(alike) > 1
        else:
            is_regular = (
                has_names or len(alike) >= max(_ROWS_ALIKE, 0.9 * len(rows)) or f'{delimiter}"' in "".join(head)
            )
            has_sign = delimiter == "\t" or any(map(is_data, columns)) or (is_csv and is_regular)
            is_table = len(alike) > 1 and tight and has_sign
        if is_table:
            return next((n for n, line in enumerate(head) if delimiter in line), 0)
    return None


def labelled_line(head: Sequence[str], marks_only: bool = False) -> int | None:
    """The first line with labels or tags, if a quarter of the lines have them. A single odd review is no sign."""

    def having(pattern: re.Pattern[str]) -> set[int]:
        return {n for n, line in enumerate(head) if pattern.search(line[:_START]) or pattern.search(line[-_END:])}

    found = (marked := having(_MARKS)) | (set() if marks_only else having(_SIGNS))
    return min(found) if (marked or len(found) > 1) and 4 * len(found) >= len(head) else None


def split_rows(lines: Sequence[str], delimiter: str) -> Iterator[list[str]]:
    reader = csv.reader((f"{line[:_START]}\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    return ([cell.strip() for cell in row] for row in reader)


def is_tight(lines: Sequence[str], delimiter: str) -> bool:
    """Programs put no space after a delimiter, and people who write prose do."""
    return delimiter == "\t" or f"{delimiter} " not in re.sub(r'"[^"]*"?', "", "\n".join(lines))


def is_data(column: Sequence[str]) -> bool:
    """Whether all cells are numbers, dates, identifiers or polarities."""
    return all(re.fullmatch(rf"(?a)[\w.:/+-]*\d[\w.:/+-]*|{_POLARITY}", cell[:50]) for cell in column)
