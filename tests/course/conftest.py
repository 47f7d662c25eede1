import pytest

from tflviz.course.handout import lesson_of, sources


@pytest.fixture(scope="session")
def lessons():
    """The committed notebooks that have exercises, by lesson."""
    return {lesson_of(notebook): notebook for notebook in sources().values() if lesson_of(notebook)}
