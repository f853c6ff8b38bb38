from pathlib import Path

import pytest

from wsabie_text import read_corpus
from wsabie_text._kernels import simd

ROOT = Path(__file__).resolve().parent.parent
SHARED_DATA = ROOT.parent / "shared" / "data"


def pytest_make_parametrize_id(val, argname):
    """Keeps bytes out of test ids, which must be the same in every process of a parallel run.

    An archive holds the time at which it was made.
    """
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def root():
    """The top folder of the checkout."""
    return ROOT


@pytest.fixture(scope="session")
def data():
    """The folder of real corpora; the test is skipped where there is none."""
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the real corpora in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def recipes():
    """The sample training corpus, as a list."""
    return list(read_corpus(ROOT / "corpora" / "recipes.train.txt"))


@pytest.fixture(scope="session")
def cooking(data):
    """The training and test documents of the cooking corpus."""
    paths = (data / "cooking" / f"cooking.{part}.txt.gz" for part in ("train", "test"))
    return tuple(list(read_corpus(path)) for path in paths)


@pytest.fixture
def read(tmp_path):
    """Writes text or bytes to a file, and returns its documents."""

    def read(content, name="corpus", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_corpus(tmp_path / name, **options))

    return read


@pytest.fixture(params=["fastest", "portable"])
def instruction_set(request):
    """Runs a test on each version of the arithmetic."""
    simd.force_portable(request.param == "portable")
    yield
    simd.force_portable(False)
