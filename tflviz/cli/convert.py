"""`tflviz convert`: a .tflite file to a C array, or back, byte for byte."""

import argparse

from tflviz.core import printable

from .common import add_model, open_model, refuse_to_overwrite


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument(
        "target", nargs="?", help="a .tflite file, or a .h, .c, .cc or .cpp file for a C array"
    )
    where.add_argument("-o", "--output", help="the same as target")
    parser.add_argument("--name", help="the C array's name (default: from the file's)")


def main(args: argparse.Namespace) -> int:
    target = args.target or args.output or ""
    refuse_to_overwrite(target, args.model)
    model = open_model(args.model, args.model_array)
    model.save(target, args.name)
    print(f"Wrote the model's {model.nbytes:,} bytes to {printable(target)}.")
    return 0
