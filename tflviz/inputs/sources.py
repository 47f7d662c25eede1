"""Telling a file from an array, and getting at its bytes."""

import io
import os
import re
from pathlib import Path
from typing import IO, Any, NamedTuple

from tflviz.core import Array, InputError, limits, printable

_SIZE = "the bytes of this input file"


class Upload(NamedTuple):
    """A file that is not on disk: its name, whose ending says what it is, and its content."""

    name: str
    content: bytes | str

    @property
    def suffix(self) -> str:
        return Path(self.name).suffix.lower()

    @property
    def title(self) -> str:
        unnamed = "the pasted text" if isinstance(self.content, str) else "the data"
        return printable(Path(self.name).name, 80) or unnamed


class Numbers(NamedTuple):
    """What a reader found, before any scaling or quantizing."""

    array: Array
    origin: str  #: How it was read, as the start of a sentence.
    is_pixels: bool = False
    values: str | None = None  #: "real" or "stored", if the form of the file settles it.


def is_file(source: Any) -> bool:
    """Whether this needs reading: a path, pasted text, bytes, an open file, or a Pillow image."""
    if isinstance(source, str | os.PathLike | bytes | bytearray | Upload):
        return True
    return hasattr(source, "read") or is_pillow_image(source)


def is_pillow_image(source: Any) -> bool:
    return hasattr(source, "getexif")  # isinstance would import Pillow


def files_in(source: Any) -> list[Any] | None:
    """The files of a list, of a folder or of a pattern such as "cats/*.jpg". None for anything else."""
    if isinstance(source, list | tuple) and not isinstance(source, Upload):
        return list(source) if source and is_file(source[0]) else None
    if not isinstance(source, str | os.PathLike) or _is_pasted(source):
        return None
    path = Path(source)
    folder, pattern = (path, "*") if os.path.isdir(path) else (path.parent, path.name)  # noqa: PTH112
    if "*" not in pattern or "**" in pattern:
        return None
    clutter = re.compile(r"\.|(?i:thumbs\.db|desktop\.ini)")
    found = [file for file in folder.glob(pattern) if file.is_file() and not clutter.match(file.name)]
    if not found:
        raise InputError(f"{printable(str(path), 200)} holds no files. Name the folder that has the inputs.")
    # In the order of a file manager: 2.png comes before 10.png.
    return sorted(found, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name))


def open_source(source: Any) -> Upload:
    """The name and the content of a path, pasted text, bytes or an open file."""
    if isinstance(source, bytes | bytearray) or _is_pasted(source):
        source = Upload("", source)
    if isinstance(source, Upload):
        limits.check("file_bytes", len(source.content), _SIZE)
        return source if isinstance(source.content, str) else Upload(source.name, bytes(source.content))
    is_path = isinstance(source, str | os.PathLike)
    name = str(source if is_path else getattr(source, "name", ""))
    try:
        if not is_path:
            return Upload(name, _read(source))
        if Path(name).is_dir():
            raise InputError(
                f"{printable(name, 200)} is a folder. Name one file, or use tflviz.predict for all."
            )
        limits.check("file_bytes", Path(name).stat().st_size, _SIZE)
        with Path(name).open("rb") as file:
            return Upload(name, _read(file))
    except InputError:
        raise
    except (OSError, ValueError) as error:
        cause = printable(str(getattr(error, "strerror", None) or error), 200)
        raise InputError(
            f"cannot read the input '{printable(name, 200)}': {cause}. Give an array, pasted numbers, or a "
            "path, which starts from the current folder."
        ) from None


def _read(file: IO[Any]) -> Any:
    content: IO[Any] = io.StringIO() if isinstance(file.read(0), str) else io.BytesIO()
    while content.write(file.read(1 << 20)):  # a pipe has no size to check beforehand
        limits.check("file_bytes", content.tell(), _SIZE)
    return content.getvalue()  # type: ignore[attr-defined]


def _is_pasted(source: Any) -> bool:
    if not isinstance(source, str) or os.path.exists(source):  # noqa: PTH110 (Path.exists raises on long text)
        return False
    if "\n" in source or "{" in source:
        return True
    looks_like_a_path = re.search(r"[/\\]|\.[A-Za-z]\w+$|\.[ch]$", source)
    return not looks_like_a_path and bool(re.search(r"(?:^|[\s,:=[])[-+−.]*\d", source))
