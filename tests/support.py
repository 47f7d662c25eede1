"""What a test does when something that it needs is missing."""

import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"
CORPUS = SHARED / "corpus" / "models"
ZOO = Path(__file__).parent / "zoo"


def need(condition, reason):
    """Skip without a tool such as an oracle or Chromium, but fail in CI, which must have them all."""
    if not condition:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def corpus_names():
    """The corpus's models, for `parametrize`. Without them, one name that the `corpus` fixture skips."""
    return sorted(path.stem for path in CORPUS.glob("*.tflite")) or ["no corpus"]
