"""What a `NeuralTagger` has learned, and the one ranker that joins it to a word model."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wsabie_text._kernels.tables import Rows
from wsabie_text.features.inputs import Batch, is_blank
from wsabie_text.features.labels import Aliases, Labels
from wsabie_text.features.names import aliases_of
from wsabie_text.model import Wsabie
from wsabie_text.neural.network import GAIN, Network
from wsabie_text.neural.sentences import as_text
from wsabie_text.tagging.calibration import Calibration
from wsabie_text.tagging.ranking import Ranker
from wsabie_text.tagging.tagger import Suggestions, Tagger


def says_nothing(item: Any) -> bool:
    return is_blank(item) or (isinstance(item, str) and item.isspace())


class _TextTagger(Tagger):
    """A network has a vector even for an empty text, but such a text should get no tags."""

    def suggest(self, batch: Batch, *args: Any, **options: Any) -> Iterator[Suggestions]:
        for item, found in zip(batch.items, super().suggest(batch, *args, **options), strict=True):
            yield ([], []) if says_nothing(item) else found


@dataclass
class Learned:
    """A score is ``share * (GAIN * W network(x) + b)``, plus the word model's if there is one."""

    network: Network
    labels: Labels
    label_counts: np.ndarray
    corpus_count: int
    label_texts: dict[str, str] | None
    label_vectors: np.ndarray  # W
    biases: np.ndarray  # b
    descriptions: np.ndarray  # for comparing labels: unit vectors in the network's space
    epochs: int
    alpha: float
    words: Wsabie | None = None  # with the same labels, in the same order
    share: float = 1.0
    calibration: Calibration = field(default_factory=Calibration)

    @property
    def aliases(self) -> Aliases:
        return aliases_of(self.label_texts, self.labels)

    def word_rows(self, batch: Batch) -> Rows:
        if self.words is None:
            return Rows.blank(len(batch.items), 1)
        return self.words._encoder.encode(Batch(batch.map(as_text), batch.tags, batch.places))

    def encode(self, batch: Batch) -> Rows:
        return self.word_rows(batch).with_dense(self.network.vectors(batch))

    def embed(self, rows: Rows) -> np.ndarray:
        assert rows.dense is not None
        own = np.float32(self.share * GAIN) * rows.dense
        if self.words is None:
            return own
        return np.hstack([own, self.words._built.state.embed(rows.with_dense(None))])

    @property
    def ranker(self) -> Ranker:
        biases = np.float32(self.share) * self.biases
        if self.words is None:
            return Ranker(self.label_vectors, biases)
        state = self.words._built.state
        vectors = np.hstack([self.label_vectors, state.label_vectors])
        return Ranker(vectors, biases + state.biases, state.sparse)

    @property
    def tagger(self) -> Tagger:
        kind = _TextTagger if self.network.reads_text or self.words is not None else Tagger
        return kind(self.encode, self.embed, self.ranker, self.calibration)

    def similarity_vectors(self, length: float) -> np.ndarray:
        """In the space of `embed`. The network and the words have an equal say."""
        own = np.float32(length) * self.descriptions
        if self.words is None:
            return own
        return np.hstack([own, self.words._similarity_vectors]) * np.float32(0.5**0.5)
