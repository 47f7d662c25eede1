"""The course: handing out notebooks, checking exercises, and grading."""

from .handout import hand_out

__all__ = ["hand_out"]
