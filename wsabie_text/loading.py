"""Opening a model file of either kind."""

from typing import IO, TYPE_CHECKING

from wsabie_text import storage
from wsabie_text.model import Wsabie
from wsabie_text.streams import Location

if TYPE_CHECKING:
    from wsabie_text.neural import NeuralTagger


def load_model(source: Location | IO[bytes]) -> "Wsabie | NeuralTagger":
    """Read the file once, and import PyTorch only if the model has a neural encoder."""
    meta, arrays = storage.read_model(source)
    if "neural" not in meta:
        return Wsabie._from_contents(source, meta, arrays)
    from wsabie_text.neural import NeuralTagger

    return NeuralTagger._from_contents(source, meta, arrays)
