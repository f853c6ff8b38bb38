"""All that a model has learned from its corpus, and its form in a model file."""

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from wsabie_text._kernels.tables import Rows
from wsabie_text.features.dense import DenseEncoder
from wsabie_text.features.encoder import Encoder, dump_encoder, of_words, restore_encoder
from wsabie_text.features.inputs import Batch
from wsabie_text.features.labels import Aliases, Labels
from wsabie_text.features.names import aliases_of, texts_of
from wsabie_text.storage import group
from wsabie_text.tagging.calibration import Calibration
from wsabie_text.tagging.tagger import Tagger
from wsabie_text.training.blend import Blend
from wsabie_text.training.compression import Packed, pack, unpack
from wsabie_text.training.descriptions import Descriptions, describe
from wsabie_text.training.engine import Engine
from wsabie_text.training.recipe import Recipe
from wsabie_text.training.state import State, check_array


class Pending(NamedTuple):
    """The model's size before `growth.scan`, until training has taken in the new documents."""

    features: int
    labels: int
    documents: int
    new_documents: int


@dataclass
class Learned:
    encoder: Encoder
    labels: Labels
    label_counts: np.ndarray
    corpus_count: int
    recipe: Recipe
    state: State
    label_texts: dict[str, str] | None = None  # the user's; None if names are not evidence
    blend: Blend = field(default_factory=Blend)  # already applied to `state`
    calibration: Calibration = field(default_factory=Calibration)
    descriptions: Descriptions | None = None  # None until a training run has finished
    packed: Packed | None = None  # of a compressed model: what its arrays were unpacked from
    start: np.ndarray | None = None  # pretrained feature vectors, until training has finished
    pending: Pending | None = None

    def __post_init__(self) -> None:
        features, labels, width = self.encoder.size, len(self.labels), self.recipe.vector_size
        self.state.check(features, labels, width)
        if self.descriptions is not None:
            check_array("descriptions.vectors", self.descriptions.vectors, (labels, width))
            check_array("descriptions.centre", self.descriptions.centre, (width,))
        check_array("label_counts", self.label_counts, (labels,), np.int64)
        if self.encoder.idf is not None:
            check_array("idf", self.encoder.idf, (features,))

    @property
    def finished(self) -> bool:
        return self.descriptions is not None

    @property
    def counted(self) -> int:
        """About how many documents the features' weights were counted in: those with tags."""
        if self.pending is not None or self.labels.former:
            return self.corpus_count
        return max(min(self.corpus_count, int(self.label_counts.sum())), 1)

    @property
    def n_features(self) -> int:
        return self.recipe.dense + (self.encoder.size if self._has_sparse_features else 0)

    @property
    def _has_sparse_features(self) -> bool:
        return self.encoder.reads_text or not self.recipe.dense

    def named_vectors(self) -> tuple[list[Any], np.ndarray]:
        """The keys and vectors of ``wv``: of the words or else, by position, of dense features."""
        if self._has_sparse_features:
            return of_words(self.encoder).named_vectors(self.state.feature_vectors)
        assert isinstance(self.encoder, DenseEncoder) and self.state.dense_vectors is not None
        vectors = self.encoder.mixed(self.state.dense_vectors.T).T
        padding = (0, 0), (0, self.recipe.vector_size - vectors.shape[1])
        return list(range(len(vectors))), np.ascontiguousarray(np.pad(vectors, padding))

    @property
    def aliases(self) -> Aliases:
        return aliases_of(self.label_texts, self.labels)

    def new_state(self, seed: int) -> State:
        state = State.initial(self.recipe, self.encoder.size, len(self.labels), seed)
        if self.start is not None:
            state.feature_vectors[:] = self.start
        return state

    def name_rows(self, first: int = 0) -> Rows:
        """The features of each label's text. Labels before the `first` get none."""
        if self.label_texts is None:
            return Rows.blank(len(self.labels), self.encoder.size)
        texts = [""] * first + texts_of(self.labels.names[first:], self.label_texts)
        return of_words(self.encoder).encode(Batch.of(texts))

    @property
    def tagger(self) -> Tagger:
        return Tagger(self.encoder.encode, self.state.embed, self.state.ranker, self.calibration)

    def describe_labels(self, engine: Engine) -> Descriptions:
        """The descriptions after training on a corpus, which may be a part of the first one."""
        return describe(
            self.state, engine, self.recipe.max_norm, self.descriptions, self.label_counts
        )

    def dump(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        encoder_meta, encoder_arrays = dump_encoder(self.encoder)
        state_meta, state_arrays = self.state.dump()
        meta = {
            "encoder": encoder_meta,
            "labels": self.labels.names,
            "former_labels": list(map(list, self.labels.former.items())),
            "pending": self.pending and list(self.pending),
            "corpus_count": self.corpus_count,
            "recipe": asdict(self.recipe),
            "state": state_meta,
            "label_texts": self.label_texts,
            "blend": asdict(self.blend),
            "calibration": asdict(self.calibration),
        }
        if self.packed is not None:
            return meta | {"packed": self.packed.layout}, self.packed.arrays
        arrays = {"label_counts": self.label_counts}
        if self.start is not None:
            arrays["start.vectors"] = self.start
        arrays |= {f"encoder.{name}": array for name, array in encoder_arrays.items()}
        arrays |= {f"state.{name}": array for name, array in state_arrays.items()}
        if self.descriptions is not None:
            arrays |= {f"descriptions.{n}": array for n, array in vars(self.descriptions).items()}
        return meta, arrays

    def compressed(self) -> "Learned":
        meta, arrays = self.dump()
        packed = self.packed or pack(arrays)
        return self.restore(meta | {"packed": packed.layout}, packed.arrays)

    @classmethod
    def restore(cls, meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Learned":
        packed = Packed(meta["packed"], arrays) if "packed" in meta else None
        arrays = arrays if packed is None else unpack(packed)
        described = group(arrays, "descriptions.")
        return cls(
            encoder=restore_encoder(meta["encoder"], group(arrays, "encoder.")),
            labels=Labels(meta["labels"], dict(meta.get("former_labels", ()))),
            label_counts=arrays["label_counts"],
            corpus_count=meta["corpus_count"],
            recipe=Recipe(**meta["recipe"]),
            state=State.restore(meta["state"], group(arrays, "state.")),
            label_texts=meta["label_texts"],
            calibration=Calibration(**meta["calibration"]),
            blend=Blend(**meta["blend"]),
            descriptions=Descriptions(**described) if described else None,
            packed=packed,
            start=arrays.get("start.vectors"),
            pending=Pending(*meta["pending"]) if meta.get("pending") else None,
        )
