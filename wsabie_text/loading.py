"""Opening a model file of either kind."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING

from wsabie_text import storage
from wsabie_text.model import Wsabie
from wsabie_text.streams import Location, source_name

if TYPE_CHECKING:
    from wsabie_text.neural import NeuralTagger


def load_model(source: Location | IO[bytes]) -> "Wsabie | NeuralTagger":
    """Read the file once, and import PyTorch only if the model has a neural encoder."""
    meta, arrays = storage.read_model(source)
    if "neural" not in meta:
        return Wsabie._from_contents(source, meta, arrays)
    from wsabie_text.neural import NeuralTagger

    return NeuralTagger._from_contents(source, meta, arrays)


def load_trained(source: Location) -> "Wsabie | NeuralTagger":
    """`load_model`, for a model that must tag."""
    model = load_model(source)
    with blaming(source):
        _ = model._trained
    return model


@contextmanager
def blaming(source: Location) -> Iterator[None]:
    """In Python, a model that is not ready is a fault of the program. Here it is the file's."""
    try:
        yield
    except RuntimeError as error:
        raise ValueError(f"{source_name(source)}: {error}") from None
