"""The course: handing out notebooks, checking exercises, and grading."""

from .exercise import Exercise, Mistake
from .handout import hand_out
from .lesson import LESSONS, Lesson

__all__ = ["LESSONS", "Exercise", "Lesson", "Mistake", "hand_out"]
