"""An exercise, and how an answer to it is judged.

Trying a function and judging what it returned are separate steps with plain data between them. So the
grader can try a function in the student's kernel, and judge it where the student's code never ran.
"""

import re
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from tflviz.core import Error
from tflviz.runtime import Trace

from .wording import call, difference, first_difference

Case = tuple[Any, ...]  #: The arguments of one call.
Seed = int | str
RANDOM_CASES = 12


class Mistake(NamedTuple):
    """A usual wrong answer. A function that agrees with it on every case has made this mistake."""

    name: str
    advice: str
    function: Callable[..., Any]


class Answer(NamedTuple):
    """What one call did."""

    value: Any = None  #: What it returned, as lists and numbers.
    error: str = ""  #: Or what it raised.
    borrowed: str = ""  #: The function of tflviz that it called, though it may not.

    def agrees_with(self, other: "Answer") -> bool:
        return self.value == other.value and self.error.split(":")[0] == other.error.split(":")[0]


class Result(NamedTuple):
    status: str  #: "passed", "not attempted", "wrong", or what went wrong, such as a mistake's name.
    message: str
    case: int | None = None  #: The first case that failed.

    @property
    def passed(self) -> bool:
        return self.status == "passed"


@dataclass(frozen=True, eq=False)
class Exercise:
    """A function for the student to write. It is named after the variable that holds this."""

    right: Callable[..., Any]
    edges: Sequence[Case] | Callable[[], Sequence[Case]]  #: Always tried, in order: put the plainest first.
    random: Callable[[Random], Case]  #: Makes one more case. The seed decides which.
    hints: Sequence[str] = ()
    mistakes: Sequence[Mistake] = ()
    #: A regular expression for the functions of tflviz that an answer may call, as in "tflviz.core.rescale".
    may_use: str = "^$"
    look: Callable[[Any], Any] = lambda value: value  #: What to compare, if not the returned value itself.
    trace: Callable[..., Trace] | None = None  #: For a kernel: the run of its operator alone, on a case.

    def cases(self, seed: Seed) -> list[Case]:
        """The edges, then the random cases: new copies, which a function is free to change."""
        return [_fresh(case) for case in _cases(self, str(seed))]

    def attempt(self, function: Callable[..., Any], seed: Seed) -> list[Answer]:
        """Call a student's function on every case."""
        return [self._answer(function, case, self.may_use) for case in self.cases(seed)]

    def judge(self, name: str, answers: Sequence[Answer], seed: Seed) -> Result:
        if borrowed := next((answer.borrowed for answer in answers if answer.borrowed), None):
            return Result(
                "called tflviz", f"it calls {borrowed}, which does the work for you. Write your own."
            )
        if all(answer == Answer() or answer.error.startswith("NotImplementedError") for answer in answers):
            return Result("not attempted", "not attempted (it returns nothing yet).")
        cases = self.cases(seed)
        rights = [Answer(plain(self.look(self.right(*case)))) for case in cases]
        wrong = [
            i for i, pair in enumerate(zip(answers, rights, strict=True)) if not pair[0].agrees_with(pair[1])
        ]
        if not wrong:
            return Result("passed", f"right on all {len(cases)} cases.")
        case, theirs, right = cases[wrong[0]], answers[wrong[0]], rights[wrong[0]].value
        outcome = f"raises {theirs.error}" if theirs.error else difference(theirs.value, right)
        lines = [f"wrong on {len(wrong)} of {len(cases)} cases.", f"{call(name, case)} {outcome}"]
        mistake = self._recognise(cases, answers, wrong[0])
        if mistake:
            lines.append(f"The mistake: {mistake[0]}. {mistake[1]}")
        elif self.trace and not theirs.error and np.shape(right) == _shape(theirs.value):
            lines += str(self.trace(*case).explain(0, first_difference(theirs.value, right))).splitlines()
        status = mistake[0] if mistake else "raised an error" if theirs.error else "wrong"
        return Result(status, "\n".join(lines), wrong[0])

    def _recognise(self, cases: list[Case], answers: Sequence[Answer], first: int) -> tuple[str, str] | None:
        """The name of the mistake that explains the answers, and what to do instead."""
        order = [first, *range(len(cases))]  # most mistakes are ruled out by the case that failed
        for mistake in self.mistakes:
            if all(self._answer(mistake.function, cases[i]).agrees_with(answers[i]) for i in order):
                return mistake.name, mistake.advice
        if self.trace and not answers[first].error:
            from tflviz.analysis import find_mistake

            try:  # it also knows mistakes that are made together
                found = find_mistake(self.trace(*cases[first]), 0, np.array(answers[first].value))
            except (Error, ValueError, TypeError, OverflowError):  # not even an array of the right shape
                return None
            return (found.name, found.advice) if found else None
        return None

    def _answer(self, function: Callable[..., Any], case: Case, may_use: str = "") -> Answer:
        borrowed: list[str] = []
        try:
            # NumPy warns when an int8 wraps. The wrong value says it better.
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                with _watching(may_use, borrowed):
                    value = function(*case)
                answer = Answer(None if value is None else plain(self.look(value)))
        except (Exception, SystemExit) as error:
            frames = [
                f
                for f in traceback.extract_tb(error.__traceback__)
                if f.name == getattr(function, "__name__", "")
            ]
            where = f"\nin the line: {frames[-1].line}" if frames and frames[-1].line else ""
            answer = Answer(error=f"{type(error).__name__}: {str(error)[:300]}{where}")
        return answer._replace(borrowed=borrowed[0]) if borrowed else answer


@lru_cache(maxsize=16)
def _cases(exercise: Exercise, seed: str) -> list[Case]:
    rng = Random(seed)
    edges = exercise.edges() if callable(exercise.edges) else exercise.edges
    return [*edges, *(exercise.random(rng) for _ in range(RANDOM_CASES))]


def _fresh(case: Any) -> Any:
    """The arguments, with fresh arrays and lists for the function to change. Models cannot change."""
    if type(case) in (list, tuple):
        return type(case)(map(_fresh, case))
    return case.copy() if isinstance(case, np.ndarray) else case


@contextmanager
def _watching(may_use: str, borrowed: list[str]) -> Iterator[None]:
    """Note the functions of tflviz that are called from outside it, unless `may_use` matches them."""
    entered: FrameType | None = None  # what tflviz calls in turn is its own affair

    def watch(frame: FrameType, event: str, _: Any) -> None:
        nonlocal entered
        if event == "return" and frame is entered:
            entered = None
        elif event == "call" and not entered:
            module = str(frame.f_globals.get("__name__"))
            if module.startswith("tflviz.") and module != __name__:
                entered, name = frame, f"{module}.{frame.f_code.co_qualname}"
                borrowed.extend([] if re.search(may_use, name) else [name])

    before = sys.getprofile()
    sys.setprofile(watch if may_use else before)
    try:
        yield
    finally:
        sys.setprofile(before)


def plain(value: Any) -> Any:
    """A value as JSON holds it, so that a list, a tuple and an array of the same numbers are equal."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.dtype.kind in "biu" else plain(value.tolist())
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range | bytes | bytearray):
        return [plain(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if value is None or isinstance(value, int | float | str) else f"a {type(value).__name__}"


def _shape(value: Any) -> tuple[int, ...]:
    return np.array(value, object).shape
