"""A table on a page that is too narrow for it: each row's name folds into one cell, which stays in view."""

from asqp.report.table import Table

#: Columns of words that say how a row stands, and not which row it is.
_STANDING = ("seeds", "outcome", "trials", "winner", "W&B id", "status")
#: In the tables' font, in pixels: a character, and a cell's padding with a little to spare.
_CHARACTER, _PADDING = 7.7, 18


def name_columns(table: Table) -> list[int]:
    """The columns that together name a row. The first always does."""
    return [0, *(column for column in range(1, table.left) if table.header[column] not in _STANDING)]


def estimated_width(table: Table) -> float:
    """In pixels, with every cell on one line."""
    return sum(_CHARACTER * max(map(len, column)) + _PADDING for column in zip(table.header, *table.rows, strict=True))
