"""One notebook is the source of both the student's copy and the solutions."""

from __future__ import annotations

import os
import re
from copy import deepcopy
from importlib.resources import files
from pathlib import Path
from typing import Any

from tflviz.core import InputError, printable, write_atomically

#: What lies between these two lines is the solution. They are nbgrader's markers.
SOLUTION = re.compile(r"^( *)### BEGIN SOLUTION *\n.*?^ *### END SOLUTION *$", re.MULTILINE | re.DOTALL)
PREDICTION = re.compile(r"^(\w+ = ).*?( +# your prediction.*)$", re.MULTILINE)
SEED = re.compile(r"(\bLesson\(.*, seed=)[^)]*")
Notebook = Any  # nbformat's NotebookNode, which is slow to import


def hand_out(
    folder: str | os.PathLike[str],
    solutions: bool = False,
    *,
    seed: int | str | None = None,
    source: str | os.PathLike[str] | None = None,
) -> list[Path]:
    """Copy the students' notebooks into a folder, and return the new files. No file is ever replaced.

    Args:
        folder: Where they go. It is made if need be.
        solutions: Whether to copy the solutions too, into the folder `solutions` within it.
        seed: Chooses the random cases of the students' checks: a term's name, say, or a student's.
        source: A folder of your own notebooks, in place of the course.
    """
    import nbformat

    notebooks = sources(source)
    copies = {Path(folder, name): student_version(notebook, seed) for name, notebook in notebooks.items()}
    if solutions:
        copies |= {Path(folder, "solutions", name): it for name, it in notebooks.items() if has_answers(it)}
    new = [path for path in copies if not os.path.lexists(path)]
    for path in new:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            place = printable(str(path.parent))
            raise InputError(f"cannot make {place}: {error.strerror}. Choose another folder.") from None
        write_atomically(path, nbformat.writes(copies[path]) + "\n")  # type: ignore[no-untyped-call]
    return new


def sources(folder: str | os.PathLike[str] | None = None) -> dict[str, Notebook]:
    """The notebooks of a folder by file name; by default, those of the course."""
    if folder is not None and not Path(folder).is_dir():
        raise InputError(
            f"{printable(str(folder))} is not a folder. Name the folder that holds the notebooks."
        )
    place = files("tflviz.notebooks") if folder is None else Path(folder)
    paths = sorted((path for path in place.iterdir() if path.name.endswith(".ipynb")), key=lambda p: p.name)
    return {path.name: read(path.read_bytes(), path.name) for path in paths}


def read(data: bytes, name: str) -> Notebook:
    import nbformat

    try:
        notebook = nbformat.reads(data.decode("utf-8-sig"), as_version=4)  # type: ignore[no-untyped-call]
        if all(isinstance(cell.source, str) and cell.cell_type for cell in notebook.cells):
            return notebook
    except Exception:  # nbformat raises whatever a damaged file makes it trip over
        pass
    raise InputError(f"{printable(name)} is not a notebook. Save it again from JupyterLab.")


def lesson_of(notebook: Notebook) -> str | None:
    """The name in the notebook's `Lesson("name")`."""
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    return found[1] if (found := re.search(r"""\bLesson\(\s*["'](.*?)["']""", code)) else None


def has_answers(notebook: Notebook) -> bool:
    return any(
        _is_solution(cell) or re.search("(BEGIN|END) SOLUTION|# your prediction", cell.source)
        for cell in notebook.cells
    )


def student_version(notebook: Notebook, seed: int | str | None = None) -> Notebook:
    """Without solutions, predictions and cells tagged `solution`, and without the outputs that they gave."""
    student = deepcopy(notebook)
    if not has_answers(student):
        return student
    student.metadata.pop("widgets", None)
    student.cells = [cell for cell in student.cells if not _is_solution(cell)]
    for cell in student.cells:
        if re.findall("(BEGIN|END) SOLUTION", cell.source) != ["BEGIN", "END"] * len(
            SOLUTION.findall(cell.source)
        ):
            raise InputError(
                f"the markers do not pair up in the cell that starts {printable(cell.source[:40])!r}. "
                "Put ### BEGIN SOLUTION and ### END SOLUTION on lines of their own."
            )
        cell.source = SOLUTION.sub(r"\1...  # your code here", cell.source)
        if cell.cell_type == "code":
            cell.source = PREDICTION.sub(r"\1...\2", cell.source)
            if seed is not None:
                cell.source = SEED.sub(lambda found: found[1] + repr(seed), cell.source)
            cell.outputs, cell.execution_count = [], None
    return student


def _is_solution(cell: Notebook) -> bool:
    return "solution" in cell.metadata.get("tags", ())
