import os

import pytest

from tests.support import CORPUS, SHARED

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the tests themselves run in parallel


@pytest.fixture(scope="session")
def shared():
    """The folder of reference material and public models beside the checkout."""
    if not CORPUS.is_dir():
        pytest.skip("needs the model corpus in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def corpus(shared):
    """The folder of public models."""
    return CORPUS
