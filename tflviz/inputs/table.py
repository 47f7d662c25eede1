"""The block of numbers in CSV or serial output, without the titles, labels and timestamps around it."""

import re
from collections import Counter
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from tflviz.core import Array, InputError, limits, printable

from .cells import NAMED_VALUE, Dialect, clean_lines, dialect_of
from .options import ChoiceError, Options

_NOT_AN_INPUT = re.compile(
    r"(?i)|#|unnamed: 0|id|index|label|class|target|date|millis"
    r"|time(?:.?stamp)?(?:[ _(\[]++[mun]?s[)\]]?)?"
)
_TOTAL = re.compile(r"(?i)\s*+(?:grand |sub)?(?:totals?|sum|mean|average)\b")


class Table(NamedTuple):
    values: Array  #: Rows by columns: int64 if all are written as integers, otherwise float64.
    names: list[str]  #: Of the columns that were kept, if the table names them.
    blocks: list[int]  #: How many rows lie between one empty line and the next.
    description: str


class _Row(NamedTuple):
    position: int  #: Among all rows, the empty ones too.
    line: int
    text: str
    numbers: Array  #: NaN for each cell that is not a number.


def read_table(text: str, options: Options, size: int | None) -> Table:
    """The numbers in `text`. `size` is how many are expected, if that is known."""
    lines = clean_lines(text)
    dialect = dialect_of([line for _, line in lines if line.strip()], options.decimal)
    rows = [_Row(at, number, line, dialect.numbers(line)) for at, (number, line) in enumerate(lines) if line]
    rows = [row for row in rows if len(row.numbers)]
    data = _data_rows(rows, dialect, options, size)
    if not data:
        raise InputError("it holds no rows of numbers. Give an image, .npy, .npz, .bin, CSV or a C array.")
    width = Counter(len(row.numbers) for row in data).most_common(1)[0][0]
    names = _names(rows, data[0], width, dialect)
    if names and dialect.delimiter != " ":  # empty cells at the end of a row were dropped with its commas
        width = len(names)
        limits.check("run_bytes", 8 * width * len(data), "the bytes of this table")
        data = [row._replace(numbers=_padded(row.numbers, width)) for row in data]
    _check_skipped(rows, data, names, width, dialect)

    notes = ["hexadecimal"] * dialect.is_hex + ["decimal commas"] * (dialect.decimal == ",")
    if any(len(row.numbers) != width for row in data):
        has_columns = options.columns is not None or (names and dialect.delimiter != " ")
        values, names = _wrapped_list(data, width, dialect, 0 if has_columns else size), []
        kept = list(range(values.size))
    else:
        values = np.array([row.numbers for row in data])
        kept = _usual_columns(values, names, dialect.cells(data[0].text))
        if options.columns is not None:
            kept = _columns(options.columns, names, width)
        if not kept:
            raise InputError("none of its columns is left as an input. Name the ones to use with columns=.")
        values = values[:, kept]
        _check_numbers(data, kept, values, dialect)
        if names:  # the model does not name its columns, so only the user can check their order
            notes.append(f"in the order {printable(' '.join(names[i] for i in kept), 60)}")
        if left_out := [f"'{names[i]}'" if names else str(i) for i in sorted(set(range(width)) - set(kept))]:
            notes.append(f"without column {printable(', '.join(left_out), 100)}")
    if skipped := len(rows) - len(data):
        notes.append(f"skipping {skipped:,} line{'s' * (skipped > 1)} of text")
    if np.all(values == np.trunc(values)) and _are_written_as_integers(data, kept, dialect):
        if np.abs(values).max(initial=0) >= 2**53:
            raise InputError("it holds integers too long to read exactly from text. Save them as .npy.")
        values = values.astype(np.int64)
    blocks = [len(list(run)) for _, run in groupby(row.position - i for i, row in enumerate(data))]
    description = ", ".join([f"{len(values):,} x {values.shape[1]:,} numbers", *notes])
    return Table(values, [names[i] for i in kept] if names else [], blocks, description)


def _data_rows(rows: list[_Row], dialect: Dialect, options: Options, size: int | None) -> list[_Row]:
    """The rows that hold numbers, other than a title, a header of numbers or a row of totals."""
    data = [row for row in rows if _has_numbers(row, dialect) and not _TOTAL.match(row.text.lstrip('"'))]
    if len(data) < 2:
        return data
    # A title such as "Recorded,2026" starts with text, and is narrower than the table.
    width = len(data[-1].numbers)
    start = next(i for i, row in enumerate(data) if len(row.numbers) >= width or not np.isnan(row.numbers[0]))
    data = data[start:]
    has_header = any(len(row.numbers) >= width > 1 for row in rows if row.position < data[0].position)
    if has_header or len(data) < 2 or (width == 1 and data[0] is not rows[0]):
        return data
    is_header = _counts_columns(data, dialect, size) if options.header is None else options.header
    return data[1:] if is_header else data


def _has_numbers(row: _Row, dialect: Dialect) -> bool:
    count = int(np.count_nonzero(row.numbers == row.numbers))
    if dialect.delimiter == " ":  # "boot took 12 ms" is chatter
        return 2 * count > len(row.numbers) or (count > 0 and bool(re.match(r"\s*+[-+.]?\d", row.text)))
    return count > 0


def _counts_columns(data: list[_Row], dialect: Dialect, size: int | None) -> bool:
    """Whether the first row is the 0, 1, 2 that pandas writes over columns without names."""
    cells = dialect.cells(data[0].text)
    is_text = np.isnan(data[0].numbers)
    numbered = [cell for cell, text in zip(cells, is_text, strict=True) if not text]
    if numbered != [str(i) for i in range(len(numbered))] or (len(numbered) == 1 and cells[0]):
        return False
    names = [cell for cell, text in zip(cells, is_text, strict=True) if text]
    if names and all(map(_NOT_AN_INPUT.fullmatch, names)):
        return True
    if size is None and not any(dialect.decimal in row.text for row in data):
        message = "its first row counts from 0. Say whether that is a header: header=True or header=False."
        raise ChoiceError(message, "header", [True, False])
    return size != sum(np.count_nonzero(~np.isnan(row.numbers)) for row in data)


def _names(rows: list[_Row], first: _Row, width: int, dialect: Dialect) -> list[str]:
    named = [NAMED_VALUE.match(cell) for cell in dialect.cells(first.text)]
    if all(named) and len(named) == width:
        return [match[1] for match in named if match]
    widths = range(width, width + 1 if dialect.delimiter == " " else 2 * width + 1)
    above = [row for row in rows if row.position < first.position and len(row.numbers) in widths]
    return [cell.strip() for cell in dialect.cells(above[-1].text)] if above else []


def _padded(numbers: Array, width: int) -> Array:
    return numbers if len(numbers) >= width else np.append(numbers, [np.nan] * (width - len(numbers)))


def _check_skipped(
    rows: list[_Row], data: list[_Row], names: list[str], width: int, dialect: Dialect
) -> None:
    """Text may surround the numbers, but a row that only failed to be numbers must not vanish."""
    taken = {row.position for row in data}
    for row in rows:
        if row.position < data[0].position or row.position in taken or len(row.numbers) != width:
            continue
        cells = [cell.strip() for cell in dialect.cells(row.text)]
        is_last_word = (
            width == 1 and row.position > data[-1].position and re.match(r"(?i)(?!n/?a)[a-z]", cells[0])
        )
        if not (cells == names or is_last_word or _TOTAL.match(cells[0])):
            _check_numbers([row], list(range(width)), row.numbers[None], dialect)


def _wrapped_list(data: list[_Row], width: int, dialect: Dialect, size: int | None) -> Array:
    """Lines of unequal length as one row, if they hold what is expected or only the last is short."""
    for row in data:
        _check_numbers([row], list(range(len(row.numbers))), row.numbers[None], dialect)
    odd = next(row for row in data if len(row.numbers) != width)
    values = np.concatenate([row.numbers for row in data])[None]
    if values.size == size or (size is None and odd is data[-1]):
        return values
    raise InputError(
        f"line {odd.line} has {len(odd.numbers):,} values where others have {width:,}, and all together are "
        f"{values.size:,}{f', not {size:,}' if size else ''}. Mend that line, or copy the rest."
    )


def _usual_columns(values: Array, names: list[str], first_row: list[str]) -> list[int]:
    """All but labels and times. A column that is only partly text stays, so that its faults are reported."""
    is_text = np.asarray(np.isnan(values).all(axis=0))
    if len(values) == 1 and not names:  # one row cannot tell a column of text from a slip
        is_text[1:-1] = False
        for end in (0, -1):
            is_text[end] &= bool(re.search(r"^\D*+$|\d[-:/]\d", first_row[end]))  # a word, a date or a time
    return [
        i for i, text in enumerate(is_text) if not (text or (names and _NOT_AN_INPUT.fullmatch(names[i])))
    ]


def _columns(wanted: Any, names: list[str], width: int) -> list[int]:
    positions = list(range(width))
    try:
        if isinstance(wanted, str) and re.fullmatch(r"-?\d*:-?\d*", wanted):
            return positions[slice(*(int(end) if end else None for end in wanted.split(":")))]
        if isinstance(wanted, slice):
            return positions[wanted]
        parts = [wanted] if isinstance(wanted, int) else wanted
        if isinstance(wanted, str):
            parts = [wanted] if wanted in names else [part.strip() for part in wanted.split(",")]
        return [names.index(part) if part in names else positions[int(part)] for part in parts]
    except (ValueError, IndexError, TypeError):
        named = f", named {printable(', '.join(names), 300)}" if names else ""
        raise InputError(
            f"columns={wanted!r} does not fit: it has columns 0 to {width - 1}{named}."
        ) from None


def _check_numbers(data: list[_Row], kept: list[int], values: Array, dialect: Dialect) -> None:
    for row, column in np.argwhere(np.isnan(values))[:1]:
        cell = dict(enumerate(dialect.cells(data[row].text))).get(kept[column], "").strip()
        found = f"'{printable(cell, 40)}', which is not a number" if cell else "empty"
        raise InputError(
            f"line {data[row].line}, column {kept[column]} (from 0) is {found}. "
            "Mend it, or leave the column out with columns=."
        )


def _are_written_as_integers(data: list[_Row], kept: list[int], dialect: Dialect) -> bool:
    mark, columns = re.compile(rf"(?i)[{dialect.decimal}]|inf|e[-+]"), set(kept)
    rows = (dialect.cells(row.text) for row in data if mark.search(row.text))
    return not any(mark.search(cell) for cells in rows for i, cell in enumerate(cells) if i in columns)
