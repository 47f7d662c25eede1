"""Getting text and files out safely."""

import os
from pathlib import Path

from .errors import InputError


def printable(text: str, width: int | None = None) -> str:
    """Text that cannot steer a terminal or break XML: control characters are spelled out, as in `\\x1b`.

    Past `width` characters the middle is left out, since tensor names differ at their ends.
    """
    if width is not None and len(text) > width:
        text = text[: width // 2] + "…" + text[len(text) - (width - 1) // 2 :]
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def counted(count: int, noun: str) -> str:
    """As in "1 byte" and "1,024 bytes"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def write_atomically(path: str | os.PathLike[str], data: bytes | str) -> None:
    """Write a whole file or, if anything fails, leave what was there. Text is UTF-8."""
    try:
        target = Path(path).resolve()
        if target.exists() and not target.is_file():  # a device or a pipe would be replaced, not written to
            raise ValueError("it is not an ordinary file")
        partial = target.parent / f".{target.name}.{os.urandom(4).hex()}.partial"
        try:
            if target.exists():
                partial.touch(target.stat().st_mode & 0o777)  # a private file stays private
            partial.write_bytes(data.encode() if isinstance(data, str) else data)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"cannot write {printable(str(path))}: {cause}. Choose another path.") from None
