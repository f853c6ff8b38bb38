"""A trained model: all that it has learned from its corpus."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple, Protocol

import numpy as np

from wsabie_text._kernels.tables import Rows
from wsabie_text.features.encoder import Encoder, Word, words_of
from wsabie_text.features.inputs import Batch
from wsabie_text.labels.index import Labels
from wsabie_text.labels.keys import Label
from wsabie_text.scoring import explanation
from wsabie_text.scoring.calibration import Calibration
from wsabie_text.scoring.explanation import Explanation
from wsabie_text.scoring.hyperparameters import Hyperparameters
from wsabie_text.scoring.pipeline import Pipeline
from wsabie_text.scoring.weights import Blend, OptimizerState, Weights

TypicalWords = Callable[[Label, int | None], list[tuple[Word, float]]]


class Stage(Enum):
    """Where a model is in its life. Each value says why it cannot be changed there."""

    EMPTY = "the model has no vocabulary yet; call build_vocab, then train"
    BUILT = "the model is not trained yet; call train"
    UNFINISHED = "the model's training has not finished; let it, or call train"
    GROWN = "build_vocab(update=True) has read documents; train on them first"
    COMPRESSED = "a compressed model can only tag; change the model it was made from"
    TRAINED = ""

    def refuse_changes(self) -> None:
        if self is not Stage.TRAINED:
            raise (ValueError if self is Stage.COMPRESSED else RuntimeError)(self.value)


class Trained(Protocol):
    """What tagging needs of a model, whether or not it has a network."""

    labels: Labels
    label_counts: np.ndarray
    corpus_count: int

    @property
    def has_words(self) -> bool: ...

    @property
    def similarity_vectors(self) -> np.ndarray:
        """A row for each label, for comparing labels."""

    def pipeline(self) -> Pipeline:
        """Keep it while the weights stay the same: it prepares tables on first use."""

    def explain(self, pipeline: Pipeline, batch: Batch, label: Label) -> Explanation: ...

    def typical_words(self) -> TypicalWords:
        """To be kept, as a pipeline is."""


class Centroids(NamedTuple):
    """For comparing labels: the mean direction of each one's documents, centred.

    The vectors that score are no good for this. They push alike labels apart in order to tell them
    apart, and they leave to the sparse term whatever it has learned.
    """

    vectors: np.ndarray
    centre: np.ndarray  # the mean direction of all documents


class Pending(NamedTuple):
    """The model's size before it grew for an update, until training has taken that in."""

    features: int
    labels: int
    documents: int
    new_documents: int


class Packed(NamedTuple):
    """The arrays of a compressed model, as its file has them."""

    layout: dict[str, Any]  # each array's dtype and shape
    arrays: dict[str, np.ndarray]  # of bytes


@dataclass
class Model:
    encoder: Encoder
    labels: Labels
    label_counts: np.ndarray
    corpus_count: int
    weights: Weights
    # How it was trained, for going on from there.
    hyperparameters: Hyperparameters
    optimizer: OptimizerState
    blend: Blend = field(default_factory=Blend)  # already applied to `weights`
    start: np.ndarray | None = None  # pretrained feature vectors, until training has finished
    pending: Pending | None = None

    calibration: Calibration = field(default_factory=Calibration)
    centroids: Centroids | None = None  # None until a training has finished
    packed: Packed | None = None

    @property
    def finished(self) -> bool:
        return self.centroids is not None

    @property
    def stage(self) -> Stage:
        if not self.optimizer.epochs_done:
            return Stage.BUILT
        if not self.finished:
            return Stage.UNFINISHED
        if self.pending:
            return Stage.GROWN
        return Stage.TRAINED if self.packed is None else Stage.COMPRESSED

    @property
    def counted(self) -> int:
        """About how many documents the features' weights were counted in: those with tags."""
        if self.pending is not None or self.labels.former:
            return self.corpus_count
        return max(min(self.corpus_count, int(self.label_counts.sum())), 1)

    @property
    def has_words(self) -> bool:
        return self.encoder.sparse is not None

    @property
    def n_features(self) -> int:
        return self.hyperparameters.dense + self.encoder.size * self.has_words

    @property
    def similarity_vectors(self) -> np.ndarray:
        return self.weights.label_vectors if self.centroids is None else self.centroids.vectors

    def pipeline(self) -> Pipeline:
        return Pipeline(self.encoder.encode, self.weights.ranker, self.calibration, self.labels)

    def explain(self, pipeline: Pipeline, batch: Batch, label: Label) -> Explanation:
        row = self.labels.id_of(label)
        return explanation.explain(
            self.encoder, self.weights, batch, pipeline.encode_again(batch), row
        )

    def typical_words(self) -> TypicalWords:
        lexicon = explanation.Lexicon(self.encoder, self.weights, self.counted)
        return lambda label, topn: lexicon.typical(self.labels.id_of(label), topn)

    def named_vectors(self) -> tuple[list[Any], np.ndarray]:
        """The keys and vectors of ``wv``: of the words or else, by position, of dense features."""
        encoder, weights = self.encoder, self.weights
        if encoder.sparse is not None:
            return encoder.sparse.named_vectors(weights.feature_vectors)
        assert encoder.dense is not None and weights.dense_vectors is not None
        vectors = encoder.dense.mixed(weights.dense_vectors.T).T
        padding = (0, 0), (0, self.hyperparameters.vector_size - vectors.shape[1])
        return list(range(len(vectors))), np.ascontiguousarray(np.pad(vectors, padding))

    def name_rows(self, first: int = 0) -> Rows:
        """The features of each label's names. Labels before the `first` get none."""
        if self.labels.vocabulary is None:
            return Rows.blank(len(self.labels), self.encoder.size)
        texts = [""] * first + self.labels.texts(first)
        return words_of(self.encoder).encode(Batch.of(texts)).rows
