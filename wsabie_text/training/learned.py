"""All that a model has learned from its corpus, and its form in a model file."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any

import numpy as np

from wsabie_text._kernels.rows import add_to_labels, project
from wsabie_text._kernels.tables import Rows
from wsabie_text.features.encoder import ENCODERS, Encoder
from wsabie_text.features.labels import Labels
from wsabie_text.tagging.calibration import Calibration
from wsabie_text.tagging.ranking import Ranker
from wsabie_text.tagging.similarity import unit
from wsabie_text.tagging.tagger import Tagger
from wsabie_text.training.corpus import EncodedCorpus
from wsabie_text.training.recipe import Recipe
from wsabie_text.training.state import State, check_array


@dataclass
class Learned:
    encoder: Encoder
    labels: Labels
    label_counts: np.ndarray
    corpus_count: int
    recipe: Recipe
    state: State
    calibration: Calibration = field(default_factory=Calibration)
    similarity_vectors: np.ndarray | None = None  # None until training has ended once

    def __post_init__(self) -> None:
        features, labels, width = self.encoder.size, len(self.labels), self.recipe.vector_size
        self.state.check(features, labels, width)
        check_array("label_descriptions", self.label_descriptions, (labels, width))
        check_array("label_counts", self.label_counts, (labels,), np.int64)
        if self.encoder.idf is not None:
            check_array("idf", self.encoder.idf, (features,))

    def embed(self, rows: Rows) -> np.ndarray:
        return self.recipe.gain * project(rows, self.state.feature_vectors)

    @property
    def ranker(self) -> Ranker:
        return Ranker(self.state.label_vectors, self.state.biases)

    @property
    def tagger(self) -> Tagger:
        return Tagger(self.encoder.encode, self.embed, self.ranker, self.calibration)

    def describe_labels(self, corpus: EncodedCorpus) -> np.ndarray:
        """Vectors for comparing labels: the mean direction of each one's documents, centred.

        The vectors that score push alike labels apart, because they must tell them apart.
        """
        sums = np.zeros(self.state.label_vectors.shape, np.float32)
        centre = np.zeros(self.recipe.vector_size)
        for documents in corpus.in_order():
            vectors = unit(self.embed(corpus.features.take(documents)))
            add_to_labels(corpus.tags.take(documents), vectors, sums)
            centre += vectors.sum(axis=0) / len(corpus)
        sums -= np.outer(corpus.label_counts.astype(np.float32), centre.astype(np.float32))
        vectors = unit(sums) * np.float32(self.recipe.max_norm)
        absent = (corpus.label_counts == 0) | ~vectors.any(axis=1)
        vectors[absent] = self.label_descriptions[absent]
        return vectors

    @property
    def label_descriptions(self) -> np.ndarray:
        vectors = self.similarity_vectors
        return self.state.label_vectors if vectors is None else vectors

    def dump(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        encoder_meta, encoder_arrays = self.encoder.dump()
        kind = next(name for name, cls in ENCODERS.items() if isinstance(self.encoder, cls))
        meta = {
            "encoder": {"kind": kind, **encoder_meta},
            "labels": self.labels.names,
            "corpus_count": self.corpus_count,
            "recipe": asdict(self.recipe),
            "epochs_done": self.state.epochs_done,
            "calibration": asdict(self.calibration),
        }
        arrays = {"label_counts": self.label_counts}
        arrays |= {f"encoder.{name}": array for name, array in encoder_arrays.items()}
        arrays |= {f"state.{name}": getattr(self.state, name) for name in _STATE_ARRAYS}
        if self.similarity_vectors is not None:
            arrays["similarity_vectors"] = self.similarity_vectors
        return meta, arrays

    @classmethod
    def restore(cls, meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Learned":
        def group(prefix: str) -> dict[str, Any]:
            return {n.removeprefix(prefix): a for n, a in arrays.items() if n.startswith(prefix)}

        return cls(
            encoder=ENCODERS[meta["encoder"]["kind"]].restore(meta["encoder"], group("encoder.")),
            labels=Labels(meta["labels"]),
            label_counts=arrays["label_counts"],
            corpus_count=meta["corpus_count"],
            recipe=Recipe(**meta["recipe"]),
            state=State(**group("state."), epochs_done=meta["epochs_done"]),
            calibration=Calibration(**meta["calibration"]),
            similarity_vectors=arrays.get("similarity_vectors"),
        )


_STATE_ARRAYS = [field.name for field in fields(State) if field.name != "epochs_done"]
