"""Lesson 1: bytes and types."""

import math

from tflviz.core import bytes_required, wrap

from .cases import any_shape
from .exercise import Exercise, Mistake

as_int8 = Exercise(
    right=lambda byte: wrap(byte, 8),
    edges=[(5,), (200,), (0,), (127,), (128,), (255,)],
    random=lambda rng: (rng.randint(0, 255),),
    hints=[
        "Bytes below 128 mean themselves.",
        "The top bit is worth -128 instead of +128. How far apart are those?",
    ],
    mistakes=[
        Mistake("left unsigned", "From 128 up, a byte stands for a negative number.", lambda byte: byte),
        Mistake(
            "shifted by 128",
            "That moves every value. Reading as int8 leaves 0 to 127 alone.",
            lambda byte: byte - 128,
        ),
        Mistake(
            "subtracted 255",
            "There are 256 bytes, so 255 is -1, not 0.",
            lambda byte: byte - 255 * (byte > 127),
        ),
        Mistake("128 left positive", "int8 ends at 127.", lambda byte: byte - 256 * (byte > 128)),
        Mistake(
            "top bit as a minus sign",
            "The top bit is worth -128; the others stay positive.",
            lambda byte: 128 - byte if byte > 127 else byte,
        ),
    ],
)

read_int32 = Exercise(
    right=lambda data, i: int.from_bytes(data[4 * i : 4 * i + 4], "little", signed=True),
    edges=[
        (bytes.fromhex(text), i)
        for text, i in [
            ("01020000", 0),
            ("0700000000010000", 1),
            ("ffffffff", 0),
            ("00000080", 0),
            ("ffffff7f", 0),
        ]
    ],
    random=lambda rng: (rng.randbytes(16), rng.randrange(4)),
    hints=[
        "Element i starts at byte 4 * i.",
        "The four bytes count 1, 256, 256**2 and 256**3 times. Only the last has a sign.",
    ],
    mistakes=[
        Mistake(
            "big-endian",
            "The first byte counts least.",
            lambda data, i: int.from_bytes(data[4 * i : 4 * i + 4], signed=True),
        ),
        Mistake(
            "left unsigned",
            "The top bit of the last byte is worth -2**31.",
            lambda data, i: int.from_bytes(data[4 * i : 4 * i + 4], "little"),
        ),
        Mistake(
            "index taken for an offset",
            "Each element is 4 bytes long.",
            lambda data, i: int.from_bytes(data[i : i + 4], "little", signed=True),
        ),
        Mistake(
            "every byte signed",
            "Only the last byte carries the sign.",
            lambda data, i: sum(wrap(data[4 * i + k], 8) << 8 * k for k in range(4)),
        ),
    ],
)

tensor_bytes = Exercise(
    right=lambda shape, bits: bytes_required(f"int{bits}", shape),
    edges=[((2, 3), 8), ((2, 3), 32), ((4,), 4), ((3, 3), 4), ((), 32), ((5, 0), 16)],
    random=lambda rng: (any_shape(rng), rng.choice([4, 8, 16, 32])),
    hints=[
        "Count the bits first. math.prod multiplies a tuple out.",
        "To divide by 8 and round up, add 7 and use //.",
    ],
    mistakes=[
        Mistake("counted elements", "An element takes bits / 8 bytes.", lambda shape, bits: math.prod(shape)),
        Mistake("counted bits", "A byte is 8 bits.", lambda shape, bits: math.prod(shape) * bits),
        Mistake(
            "rounded down",
            "Nine int4 values need a fifth byte.",
            lambda shape, bits: math.prod(shape) * bits // 8,
        ),
        Mistake(
            "half a byte",
            "Memory comes in whole bytes: round up.",
            lambda shape, bits: math.prod(shape) * bits / 8,
        ),
        Mistake(
            "divided too early",
            "4 // 8 is 0. Multiply first.",
            lambda shape, bits: math.prod(shape) * (bits // 8),
        ),
        Mistake(
            "empty scalar",
            "The shape () holds one value.",
            lambda shape, bits: bytes_required(f"int{bits}", shape) if shape else 0,
        ),
    ],
)


def _nibbles(data: bytes, shifts: tuple[int, int] = (0, 4), signed: bool = True) -> list[int]:
    return [wrap(byte >> shift, 4, signed) for byte in data for shift in shifts]


unpack_int4 = Exercise(
    right=lambda data, count: _nibbles(data)[:count],
    edges=[(b"\x21", 2), (b"\x21\x03", 3), (b"\xf7\x08", 4), (b"", 0)],
    random=lambda rng: (rng.randbytes(4), rng.choice([7, 8])),
    hints=[
        "byte & 15 is the low half of a byte, and byte >> 4 the high half.",
        "It is as_int8 in small: from 8 up, subtract 16.",
    ],
    mistakes=[
        Mistake(
            "high half first",
            "The first value is in the low four bits.",
            lambda data, count: _nibbles(data, (4, 0))[:count],
        ),
        Mistake(
            "left unsigned",
            "int4 runs from -8 to 7.",
            lambda data, count: _nibbles(data, signed=False)[:count],
        ),
        Mistake(
            "spare half kept",
            "With an odd count, the last four bits are not a value.",
            lambda data, count: _nibbles(data),
        ),
    ],
)
