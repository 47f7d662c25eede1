"""One notebook is the source of both the student's copy and the solutions."""

import os
import re
from copy import deepcopy
from importlib.resources import files
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from tflviz.core import InputError, printable, write_atomically

#: What lies between these two lines is the solution. They are nbgrader's markers.
SOLUTION = re.compile(r"^( *)### BEGIN SOLUTION\n.*?^ *### END SOLUTION$", re.MULTILINE | re.DOTALL)
#: A prediction is a call such as `lesson.predict("bytes", 784)`, and the student's copy has `...` for 784.
PREDICTION = re.compile(r'^(lesson\.predict\("[^"]*", ).*\)$', re.MULTILINE)


def sources(folder: str | os.PathLike[str] | None = None) -> dict[str, NotebookNode]:
    """The notebooks of a folder by file name; by default, those of the course."""
    place = files("tflviz.notebooks") if folder is None else Path(folder)
    paths = sorted((path for path in place.iterdir() if path.name.endswith(".ipynb")), key=lambda p: p.name)
    return {path.name: read(path.read_bytes(), path.name) for path in paths}


def read(data: bytes, name: str) -> NotebookNode:
    try:
        notebook: NotebookNode = nbformat.reads(data.decode("utf-8-sig"), as_version=4)  # type: ignore[no-untyped-call]
        for cell in notebook.cells:
            cell.source, cell.metadata.tags = cell.source + "", list(cell.metadata.get("tags", ()))
            if not cell.metadata.tags:
                del cell.metadata["tags"]
    except Exception:  # nbformat raises whatever a damaged file makes it trip over
        raise InputError(f"{printable(name)} is not a notebook. Save it again from JupyterLab.") from None
    return notebook


def tags(cell: NotebookNode) -> list[str]:
    return list(cell.metadata.get("tags", ()))


def is_lesson(notebook: NotebookNode) -> bool:
    """Whether there is anything to keep from students."""
    return any(
        "solution" in tags(cell) or "BEGIN SOLUTION" in cell.source or PREDICTION.search(cell.source)
        for cell in notebook.cells
    )


def student_version(notebook: NotebookNode) -> NotebookNode:
    """Without solutions, predictions or cells tagged `solution`; and without outputs, which give them away."""
    student = deepcopy(notebook)
    if not is_lesson(student):
        return student
    student.metadata.pop("widgets", None)
    student.cells = [cell for cell in student.cells if "solution" not in tags(cell)]
    for cell in student.cells:
        cell.source = SOLUTION.sub(r"\1...  # your code here", cell.source)
        if re.search(r"(BEGIN|END) SOLUTION", cell.source):
            raise InputError(
                f"a solution's markers do not pair up in the cell that starts {printable(cell.source, 60)!r}. "
                "Put ### BEGIN SOLUTION and ### END SOLUTION on lines of their own."
            )
        if cell.cell_type == "code":
            cell.source = PREDICTION.sub(r"\1...)", cell.source)
            cell.outputs, cell.execution_count = [], None
    return student


def hand_out(
    folder: str | os.PathLike[str], solutions: bool = False, source: str | os.PathLike[str] | None = None
) -> list[Path]:
    """Copy the student notebooks into a folder and, if asked, the solutions into its `solutions` folder.

    A file that is there already is never touched. `source` is a folder of your own lessons. Returns the new files.
    """
    notebooks = sources(source)
    copies = {Path(folder, name): student_version(notebook) for name, notebook in notebooks.items()}
    if solutions:
        copies |= {Path(folder, "solutions", name): it for name, it in notebooks.items() if is_lesson(it)}
    return [path for path, notebook in copies.items() if _create(path, notebook)]


def _create(path: Path, notebook: NotebookNode) -> bool:
    if os.path.lexists(path):
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot make {printable(str(path.parent))}: {error.strerror}. Choose another folder."
        ) from None
    write_atomically(path, nbformat.writes(notebook) + "\n")  # type: ignore[no-untyped-call]
    return True
