"""Marking notebooks. This runs the students' code: it guards against accidents, not against attacks."""

import ast
import csv
import io
import json
import os
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from tflviz.core import Error, InputError, printable

from .exercise import Answer, Exercise, Result, Seed
from .handout import Notebook, lesson_of, read, sources
from .lesson import LESSONS, Lesson, exercises_of

NOT_ATTEMPTED = Result("not attempted", "")
MAX_ANSWER_BYTES = 20_000_000


class Marks(NamedTuple):
    """How one notebook did."""

    notebook: str
    lesson: str
    results: dict[str, Result]
    notes: list[str]  #: What went wrong with the notebook itself.

    @property
    def earned(self) -> int:
        return sum(result.passed for result in self.results.values())


def submissions(folder: Path) -> list[Path]:
    """The notebooks in a folder and below it, without hidden ones such as Jupyter's checkpoints."""
    found = sorted(
        path for path in folder.rglob("*") if path.suffix.lower() == ".ipynb" and not path.is_dir()
    )
    found = [
        path for path in found if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    if not found:
        raise InputError(f"{printable(str(folder))} is not a folder with notebooks in it. Name one that is.")
    return found


def grade(
    folder: Path,
    lesson: str | None = None,
    seed: Seed = "grading",
    timeout: float = 120,
    cell_timeout: float = 20,
) -> Iterator[Marks]:
    """Mark every notebook in a folder: as `lesson`, or else as the lesson that it says it is."""
    if lesson:
        exercises_of(lesson)  # so that a wrong name is refused at once
    unmarked = {name for name, notebook in sources().items() if not lesson_of(notebook)}  # the tour, how-tos
    for path in submissions(folder):
        title, notes, notebook = path.relative_to(folder).as_posix(), [], None
        try:
            notebook = read(path.read_bytes(), path.name)
        except (Error, OSError) as error:
            notes.append(str(error))
        # A submission chooses only among the course's lessons, never a file of checks.
        claims = [notebook and lesson_of(notebook), *(it for it in LESSONS if f"_{it}" in path.stem)]
        name = lesson or next((it for it in claims if it in LESSONS), "")
        if path.name in unmarked and not claims[0]:
            continue
        results = dict.fromkeys(exercises_of(name) if name else (), NOT_ATTEMPTED)
        if notebook and not name:
            notes.append("It does not say which lesson it is. Name one with --lesson.")
        elif notebook:
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                results = _mark(notebook, name, seed, _Kernel(Path(scratch), cell_timeout), timeout, notes)
        yield Marks(title, Path(name).stem, results, notes)


def _mark(
    notebook: Notebook, lesson: str, seed: Seed, kernel: "_Kernel", timeout: float, notes: list[str]
) -> dict[str, Result]:
    in_kernel = lesson
    if lesson not in LESSONS:
        # The kernel gets a copy of an instructor's own file, under the name by which the notebook opens it,
        # and of the models beside it, which its cases and the notebook may load.
        in_kernel = str(shutil.copy(lesson, kernel.folder))
        for model in filter(Path.is_file, Path(lesson).parent.glob("*.tflite")):
            shutil.copy(model, kernel.folder)
    deadline = monotonic() + timeout
    with kernel.running:
        for number, cell in enumerate((cell for cell in notebook.cells if cell.cell_type == "code"), start=1):
            late = monotonic() > deadline
            trouble = "" if late else kernel.run(cell.source)
            notes += [f"Code cell {number}: {trouble}."] if trouble else []
            # What the cell defines still counts, and later exercises may need it.
            if (late or trouble) and kernel.run(_definitions(cell.source)) and late and not kernel.client:
                break
        notes += (
            ["Out of time: of the last cells, only definitions were run."] if monotonic() > deadline else []
        )
        return {name: _check(kernel, in_kernel, name, it, seed) for name, it in exercises_of(lesson).items()}


def _check(kernel: "_Kernel", lesson: str, name: str, exercise: Exercise, seed: Seed) -> Result:
    """The kernel only calls the student's function. Whether its answers are right is decided here."""
    path = kernel.folder / f"answers-{name}.json"
    arguments = f"{lesson!r}, {name!r}, {seed!r}, globals(), {str(path)!r}"
    if trouble := kernel.run(
        f"import {__name__} as _grading; _grading.write_answers({arguments})", keep=False
    ):
        return Result(trouble, "")
    try:
        with path.open("rb") as file:
            answers = [
                Answer(value, str(error), str(used))
                for value, error, used in json.loads(file.read(MAX_ANSWER_BYTES))
            ]
        return exercise.judge(name, answers, seed) if answers else NOT_ATTEMPTED
    except (OSError, ValueError, TypeError, RecursionError):
        return Result("unreadable answers", "")


def write_answers(lesson: str, name: str, seed: Seed, namespace: dict[str, Any], path: str) -> None:
    """In the student's kernel: write down what their function answers."""
    answers = exercises_of(lesson)[name].attempt(namespace[name], seed) if name in namespace else []
    Path(path).write_text(json.dumps(answers), "utf-8")


def prepare_kernel(shell: Any) -> None:
    """In the student's kernel: switch off exit(), and the checks that would hang on an endless function."""
    Lesson.check = shell.ask_exit = lambda *_: None  # type: ignore[method-assign]


def _definitions(source: str) -> str:
    """A cell's imports, functions, classes and constants: the part that takes no time and prints nothing."""

    def is_definition(statement: ast.stmt) -> bool:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            return isinstance(statement.value, ast.Lambda) or not any(
                isinstance(node, ast.Call) for node in ast.walk(statement)
            )
        return isinstance(statement, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef)

    from IPython.core.inputtransformer2 import TransformerManager

    try:
        python = TransformerManager().transform_cell(source)  # type: ignore[no-untyped-call]
        return "\n".join(ast.unparse(it) for it in ast.parse(python).body if is_definition(it))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ""


class _Kernel:
    """A kernel in its own folder. If a cell hangs or kills it, a new one runs the other cells again."""

    def __init__(self, folder: Path, timeout: float) -> None:
        self.folder, self.timeout = folder, timeout
        self.running = ExitStack()
        self.client: Any = None
        self.history: list[str] = []

    def run(self, code: str, keep: bool = True) -> str:
        """Run some code, and say what went wrong, if anything did."""
        while not self.client:
            self._start()
            for position, earlier in enumerate(self.history):
                self._execute(earlier, self.timeout)
                if not self.client:  # it got through the first time, but not now
                    del self.history[position]
                    break
        trouble = self._execute(code, self.timeout)
        self.history += [code] if keep and self.client else []
        return trouble

    def _start(self) -> None:
        import nbformat
        from jupyter_client.kernelspec import KernelSpecManager
        from nbclient import NotebookClient

        blank = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell()])  # type: ignore[no-untyped-call]
        self.client = NotebookClient(
            blank, kernel_name="python3", allow_errors=False, shutdown_kernel="immediate"
        )
        self.client.output = self.client.handle_comm_msg = lambda *_: None  # a loop may print gigabytes
        # With no folders to search, "python3" is this Python, whatever kernels the user has installed.
        manager = self.client.create_kernel_manager()
        manager.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
        if os.name == "posix":  # on a shared machine, anyone could read a student's code from a TCP port
            manager.transport, manager.ip = "ipc", str(self.folder / ".kernel")
        quiet = dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
        self.running.enter_context(self.client.setup_kernel(cwd=self.folder, cleanup_kc=True, **quiet))
        if trouble := self._execute(
            f"import {__name__} as _grading; _grading.prepare_kernel(get_ipython())", 120
        ):
            raise Error(f"a new kernel cannot import tflviz ({trouble}). Install tflviz again.")

    def _execute(self, code: str, timeout: float) -> str:
        from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError

        cell = self.client.nb.cells[0]
        cell.source, self.client.timeout_func = code, lambda _: timeout
        try:
            self.client.execute_cell(cell, 0)
        except CellExecutionError as error:
            return printable(error.ename, 40)
        except (CellTimeoutError, DeadKernelError) as error:
            self.client = None
            with suppress(RuntimeError):
                self.running.close()
            return "did not finish" if isinstance(error, CellTimeoutError) else "crashed the kernel"
        return ""


def to_csv(marks: Sequence[Marks]) -> str:
    """A row for each notebook, with a column for each exercise."""
    names = list(dict.fromkeys(name for it in marks for name in it.results))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["notebook", "lesson", "marks", "out of", *names, "problems"])
    for it in marks:
        scores = [int(it.results[name].passed) if name in it.results else "" for name in names]
        failures = [f"{name}: {result.status}." for name, result in it.results.items() if not result.passed]
        problems = " ".join(it.notes + failures)
        writer.writerow(
            [
                _as_text(it.notebook),
                _as_text(it.lesson),
                it.earned,
                len(it.results),
                *scores,
                _as_text(problems),
            ]
        )
    return "\N{BYTE ORDER MARK}" + text.getvalue()  # without which Excel does not read UTF-8


def _as_text(text: str) -> str:
    """A spreadsheet would run a cell such as =HYPERLINK(...), and students choose their files' names."""
    # Where the list separator is a semicolon, a new cell starts after each.
    text = printable(text).replace(";", ",")
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def commonest_mistakes(marks: Sequence[Marks]) -> list[tuple[tuple[str, str], int]]:
    """How many notebooks share each exercise and mistake, the most first."""
    results = [(name, result) for it in marks for name, result in it.results.items()]
    wrong = Counter((name, it.status) for name, it in results if it.status not in ("passed", "not attempted"))
    return wrong.most_common()
