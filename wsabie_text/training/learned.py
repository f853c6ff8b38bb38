"""All that a model has learned from its corpus, and its form in a model file."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from wsabie_text._kernels.rows import add_to_labels
from wsabie_text._kernels.tables import Rows
from wsabie_text.features.encoder import ENCODERS, Encoder
from wsabie_text.features.inputs import Batch
from wsabie_text.features.labels import Labels
from wsabie_text.tagging.calibration import Calibration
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
    label_texts: list[str] | None = None  # for each label; None if they are not evidence
    calibration: Calibration = field(default_factory=Calibration)
    similarity_vectors: np.ndarray | None = None  # None until training has ended once

    def __post_init__(self) -> None:
        features, labels, width = self.encoder.size, len(self.labels), self.recipe.vector_size
        self.state.check(features, labels, width)
        check_array("label_descriptions", self.label_descriptions, (labels, width))
        check_array("label_counts", self.label_counts, (labels,), np.int64)
        if self.encoder.idf is not None:
            check_array("idf", self.encoder.idf, (features,))

    def name_rows(self) -> Rows:
        """The features of each label's text."""
        if self.label_texts is None:
            nothing = np.empty(0, np.int32), np.empty(0, np.float32)
            return Rows(np.zeros(len(self.labels) + 1, np.int64), *nothing, self.encoder.size)
        return self.encoder.encode(Batch.of(self.label_texts))

    @property
    def tagger(self) -> Tagger:
        return Tagger(self.encoder.encode, self.state.embed, self.state.ranker, self.calibration)

    def describe_labels(self, corpus: EncodedCorpus) -> np.ndarray:
        """Vectors for comparing labels: the mean direction of each one's documents, centred.

        The vectors that score push alike labels apart, because they must tell them apart.
        """
        sums = np.zeros(self.state.label_vectors.shape, np.float32)
        centre = np.zeros(self.recipe.vector_size)
        for rows, tags in corpus.blocks():
            vectors = unit(self.state.embed(rows))
            add_to_labels(tags, vectors, sums)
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
        state_meta, state_arrays = self.state.dump()
        kind = next(name for name, cls in ENCODERS.items() if isinstance(self.encoder, cls))
        meta = {
            "encoder": {"kind": kind, **encoder_meta},
            "labels": self.labels.names,
            "corpus_count": self.corpus_count,
            "recipe": asdict(self.recipe),
            "state": state_meta,
            "label_texts": self.label_texts,
            "calibration": asdict(self.calibration),
        }
        arrays = {"label_counts": self.label_counts}
        arrays |= {f"encoder.{name}": array for name, array in encoder_arrays.items()}
        arrays |= {f"state.{name}": array for name, array in state_arrays.items()}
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
            state=State.restore(meta["state"], group("state.")),
            label_texts=meta["label_texts"],
            calibration=Calibration(**meta["calibration"]),
            similarity_vectors=arrays.get("similarity_vectors"),
        )
