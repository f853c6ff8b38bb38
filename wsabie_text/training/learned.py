"""All that a model has learned from its corpus, and its form in a model file."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from wsabie_text._kernels.tables import Rows
from wsabie_text.features.encoder import ENCODERS, Encoder
from wsabie_text.features.inputs import Batch
from wsabie_text.features.labels import Labels
from wsabie_text.features.names import texts_of
from wsabie_text.tagging.calibration import Calibration
from wsabie_text.tagging.tagger import Tagger
from wsabie_text.training.blend import Blend
from wsabie_text.training.corpus import EncodedCorpus
from wsabie_text.training.descriptions import Descriptions, describe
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
    label_texts: dict[str, str] | None = None  # the user's; None if names are not evidence
    blend: Blend = field(default_factory=Blend)  # already applied to `state`
    calibration: Calibration = field(default_factory=Calibration)
    descriptions: Descriptions | None = None  # None until a training run has finished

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

    def name_rows(self) -> Rows:
        """The features of each label's text."""
        if self.label_texts is None:
            nothing = np.empty(0, np.int32), np.empty(0, np.float32)
            return Rows(np.zeros(len(self.labels) + 1, np.int64), *nothing, self.encoder.size)
        return self.encoder.encode(Batch.of(texts_of(self.labels.names, self.label_texts)))

    @property
    def tagger(self) -> Tagger:
        return Tagger(self.encoder.encode, self.state.embed, self.state.ranker, self.calibration)

    def describe_labels(self, corpus: EncodedCorpus) -> Descriptions:
        """The descriptions after training on `corpus`, which may be a part of the first one."""
        return describe(
            self.state, corpus, self.recipe.max_norm, self.descriptions, self.label_counts
        )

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
            "blend": asdict(self.blend),
            "calibration": asdict(self.calibration),
        }
        arrays = {"label_counts": self.label_counts}
        arrays |= {f"encoder.{name}": array for name, array in encoder_arrays.items()}
        arrays |= {f"state.{name}": array for name, array in state_arrays.items()}
        if self.descriptions is not None:
            arrays |= {f"descriptions.{n}": array for n, array in vars(self.descriptions).items()}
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
            blend=Blend(**meta["blend"]),
            descriptions=Descriptions(**found) if (found := group("descriptions.")) else None,
        )
