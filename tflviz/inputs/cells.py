"""Lines of text as cells, and cells as numbers, however a spreadsheet or a board has spelled them."""

import contextlib
import csv
import math
import re
from typing import NamedTuple

import numpy as np

from tflviz.core import Array, InputError

from .options import ChoiceError

_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,:]\d++)?"
# The time in front of each line: "12:00:01.250 -> " (Arduino), "[12:00:01] ", "I (312) main: " (ESP-IDF).
_TIME = re.compile(rf"^(?:{_CLOCK} ?-?> ?|\[[\d -]{{0,11}}{_CLOCK}\] ?|[IWED] \(\d++\) [\w-]++: )")
_CAPTION = re.compile(r"^[A-Za-z][\w ]{0,40}+(?:\[\d*+\] ?)?[:=](?!.*[:=])\s*+")  # "input: " or "x[3] = "
_COMMENT = re.compile(r"^(?:#(?![,;\t]|[A-Z/0!?]{3})|//).*|\s(?:#\s|//).*")  # but not #N/A
_INVISIBLE = re.compile(r"\x1b\[[\d;]*+m|[\x00\x1a\ufeff\u200b]")
_PRINTED_ARRAY = re.compile(r"^\s*+(?:(?:np\.)?array\()?\[++|(?<!\])\]++(?:,\s*+dtype=[\w.]++)?[),;\s]*+$")
_NUMBER = re.compile(r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?")
_SPACES = " '’\xa0\u202f"  # as in 12 345,6
_GROUPED = {
    decimal: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{thousands}{_SPACES}]\d{{3}})++(?:[{decimal}]\d++)?")
    for decimal, thousands in (".,", ",.")
}
NAMED_VALUE = re.compile(r"\s*+([A-Za-z][\w.]{0,40}+) ?[:=] *+")  # the Arduino plotter's "ax:0.1"


class Dialect(NamedTuple):
    delimiter: str
    decimal: str = "."
    is_hex: bool = False

    def cells(self, line: str) -> list[str]:
        if self.delimiter == " " and '"' not in line:
            return re.sub(r"(?<=[:=])\s++", "", line).split()
        try:
            cells = next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=True), [])
        except csv.Error as error:
            raise InputError(f"this is not a table of numbers ({error}).") from None
        while cells and not cells[-1].strip():  # firmware prints a comma after every value
            cells.pop()
        return cells

    def numbers(self, line: str) -> Array:
        """NaN for each cell that is not a number."""
        cells = self.cells(line)
        if self.decimal == "." and not self.is_hex and "_" not in line:
            with contextlib.suppress(ValueError):
                return np.array(cells, np.float64)
        return np.array([self._number(cell) for cell in cells], np.float64)

    def _number(self, cell: str) -> float:
        if self.decimal == "." and not self.is_hex and _NUMBER.fullmatch(cell):
            return float(cell)
        cell = cell[name.end() :] if (name := NAMED_VALUE.match(cell)) else cell
        cell = cell.strip().strip("'")
        if re.fullmatch(r"(?i)-?0x[0-9a-f]{1,8}", cell) or (self.is_hex and cell):
            value = int(cell, 16)
            return value - 2**32 if value >= 2**31 else value  # Arduino prints the int8 -1 as FFFFFFFF
        thousands = "," if self.decimal == "." else "."
        if _GROUPED[self.decimal].fullmatch(cell):
            cell = re.sub(f"[{thousands}{_SPACES}]", "", cell)
        plain = cell.replace(",", ".").removesuffix("f" if "." in cell else "")
        return float(plain) if thousands not in cell and _NUMBER.fullmatch(plain) else math.nan


def clean_lines(text: str) -> list[tuple[int, str]]:
    """Each line with its number, without times, captions, comments or the brackets of a printed array."""
    if ("..." in text or "…" in text) and re.search(r"\d[\s,\]]*+(?:\.\.\.|…)[\s,\[]*+[-\d]", text):
        raise InputError("part of it is elided with '...'. Print or save all of the values.")
    lines = []
    for number, line in enumerate(text.replace("−", "-").splitlines(), 1):
        if not re.search(r"[^-+\d.,; \te]", line):
            lines.append((number, line))
            continue
        for pattern in (_INVISIBLE, _TIME, _COMMENT, _CAPTION):
            line = pattern.sub("", line)
        if re.match(r"\s*+(?:[-+[\].\d]|(?:np\.)?array\()", line):
            line = _PRINTED_ARRAY.sub("", line)
        lines += [(number, row) for row in re.split(r"(?<!\])\]++,?\s*+\[++", line)]
    return lines


def dialect_of(lines: list[str], decimal: str | None) -> Dialect:
    plain = Dialect(_delimiter(lines, decimal))
    cells = [cell.strip() for line in lines[:1000] if "," in line for cell in plain.cells(line)[:100]]
    return Dialect(plain.delimiter, decimal or _decimal_mark(cells), _is_hex(lines, plain))


def _delimiter(lines: list[str], decimal: str | None) -> str:
    """The first mark that most lines of numbers have. The comma comes last: it may be a decimal mark."""
    unquoted = (re.sub(r'"[^"]*+"', "0", line[:2000]).strip() for line in lines[:1000])
    sample = [line for line in unquoted if re.search(r"(?:^|[,;|\t:=])\s*+[-+.]*+\d", line)]
    patterns = {";": ";.", "\t": r"(?<!,)\t", "|": r"\|"} | ({} if decimal == "," else {",": ","})
    for mark, pattern in patterns.items():
        if 2 * sum(bool(re.search(pattern, line)) for line in sample) >= max(len(sample), 1):
            return mark
    return " "


def _decimal_mark(cells: list[str]) -> str:
    numeric = [cell for cell in cells if re.fullmatch(rf"[-+]?[\d.,{_SPACES}]++(?:[eE][-+]?\d++)?", cell)]
    with_commas = [cell for cell in numeric if "," in cell]
    if not all(map(_GROUPED["."].fullmatch, with_commas)):
        return ","
    if not with_commas or any("." in cell and not _GROUPED[","].fullmatch(cell) for cell in numeric):
        return "."
    raise ChoiceError(
        f"'{with_commas[0]}' could have a decimal comma or a thousands separator. "
        'Choose decimal="," or decimal=".".',
        "decimal",
        [",", "."],
    )


def _is_hex(lines: list[str], dialect: Dialect) -> bool:
    """Nothing but bytes such as "7F 80 0A", with letters below the first line, which could be a header."""
    byte, has_letters = re.compile(r"(?i)\s*+(?:(?:f{6})?[0-9a-f]{2}|[0-9a-f])\s*+"), False
    if not any(re.search("[a-fA-F]", line) for line in lines):
        return False
    for position, line in enumerate(lines):
        cells = dialect.cells(line)
        if not all(map(byte.fullmatch, cells)):
            return False
        if position or len(lines) == 1:
            has_letters |= any(len(cell.strip()) > 1 and not cell.strip().isdigit() for cell in cells)
    return has_letters
