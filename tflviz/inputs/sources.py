"""Telling a file from an array."""

import os
from typing import Any, NamedTuple


class Upload(NamedTuple):
    """A file that is not on disk: its name, whose ending says what it is, and its bytes."""

    name: str
    content: bytes


def is_file(source: Any) -> bool:
    """Whether this needs reading: a path, pasted text, bytes, an open file, or a Pillow image."""
    if isinstance(source, str | os.PathLike | bytes | bytearray | Upload):
        return True
    return hasattr(source, "readinto") or hasattr(source, "getexif") or hasattr(source, "encoding")
