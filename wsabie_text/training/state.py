"""Everything that training changes, in one object."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wsabie_text._kernels.rows import project
from wsabie_text._kernels.tables import Rows
from wsabie_text.forking import without_fork
from wsabie_text.tagging.ranking import Ranker
from wsabie_text.training.recipe import Recipe

_DENSE = (
    "feature_vectors", "label_vectors", "biases", "feature_squares", "label_squares", "bias_squares"
)  # fmt: skip
_OF_DENSE_FEATURES = ("dense_vectors", "dense_squares")


@dataclass
class State:
    """A label's score is ``W (gain * V x) + b + S x``. Only the first features may have a V."""

    feature_vectors: np.ndarray  # V
    label_vectors: np.ndarray  # W
    biases: np.ndarray  # b
    # Adagrad's sums of squared gradients, one for each row.
    feature_squares: np.ndarray
    label_squares: np.ndarray
    bias_squares: np.ndarray
    gain: float
    sparse: Rows | None = None  # S
    epochs_done: int = 0
    # V for dense features. With few labels it needs only the first dimensions of the space.
    dense_vectors: np.ndarray | None = None
    dense_squares: np.ndarray | None = None

    @classmethod
    def initial(cls, recipe: Recipe, features: int, labels: int, seed: int) -> "State":
        state, random = cls.blank(recipe, features, labels), np.random.default_rng(seed)
        vectors = state.label_vectors
        for block in np.array_split(vectors, 1 + vectors.size // (1 << 22)):  # to hear Ctrl-C
            random.standard_normal(dtype=np.float32, out=block)
        if state.dense_vectors is not None and features == 1:
            vectors[:, state.dense_vectors.shape[1] :] = 0  # no document will ever be there
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        vectors *= (recipe.first_length * recipe.max_norm / np.maximum(lengths, 1e-9))[:, None]
        return state

    @classmethod
    def blank(cls, recipe: Recipe, features: int, labels: int) -> "State":
        features = min(features, recipe.most_vectors or features)
        state = cls(
            feature_vectors=_aligned_zeros(features, recipe.vector_size),
            label_vectors=_aligned_zeros(labels, recipe.vector_size),
            biases=np.zeros(labels, np.float32),
            feature_squares=np.full(features, recipe.first_squares * recipe.gain**2, np.float32),
            label_squares=np.full(labels, recipe.first_squares, np.float32),
            bias_squares=np.full(labels, recipe.first_squares, np.float32),
            gain=recipe.gain,
        )
        if recipe.dense:
            rank = dense_rank(recipe.vector_size, labels)
            state.dense_vectors = _aligned_zeros(recipe.dense, rank)
            state.dense_squares = np.full(recipe.dense, state.feature_squares[0])
        return state

    def embed(self, rows: Rows) -> np.ndarray:
        vectors = project(rows, self.feature_vectors)
        if rows.dense is not None and self.dense_vectors is not None:
            with without_fork():
                # In float64, so that the result does not depend on the rest of the batch.
                product = rows.dense @ self.dense_vectors.astype(np.float64)
            vectors[:, : product.shape[1]] += product
        return np.float32(self.gain) * vectors

    @property
    def ranker(self) -> Ranker:
        return Ranker(self.label_vectors, self.biases, self.sparse)

    def top(self, rows: Rows, k: int) -> tuple[np.ndarray, np.ndarray]:
        return self.ranker.top(self.embed(rows), rows, k)

    def check(self, features: int, labels: int, width: int) -> None:
        """Refuse arrays that do not fit together, as those from a file might not."""
        vectors = min(features, len(self.feature_vectors))
        check_array("feature_vectors", self.feature_vectors, (vectors, width))
        check_array("feature_squares", self.feature_squares, (vectors,))
        check_array("label_vectors", self.label_vectors, (labels, width))
        for name in ("biases", "label_squares", "bias_squares"):
            check_array(name, getattr(self, name), (labels,))
        if self.sparse is not None:
            check_array("sparse.indptr", self.sparse.indptr, (features + 1,), np.int64)

    def weights(self) -> dict[str, np.ndarray]:
        """The arrays that a step writes to."""
        return {name: array for name, array in self.dump()[1].items() if array.dtype == np.float32}

    def dump(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {name: getattr(self, name) for name in _DENSE}
        if self.dense_vectors is not None:
            arrays |= {name: getattr(self, name) for name in _OF_DENSE_FEATURES}
        if self.sparse is not None:
            arrays |= {f"sparse.{n}": getattr(self.sparse, n) for n in ("indptr", "ids", "values")}
        return {"gain": self.gain, "epochs_done": self.epochs_done}, arrays

    @classmethod
    def restore(cls, meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> "State":
        dense: dict[str, Any] = {name: arrays[name] for name in _DENSE}
        dense |= {name: arrays.get(name) for name in _OF_DENSE_FEATURES}
        state = cls(**dense, **meta, sparse=None)
        if "sparse.ids" in arrays:
            parts = arrays["sparse.indptr"], arrays["sparse.ids"], arrays["sparse.values"]
            state.sparse = Rows(*parts, len(state.biases))
        return state


def dense_rank(vector_size: int, labels: int) -> int:
    return min(vector_size, max(2 * labels, 32))


def check_array(
    name: str, array: np.ndarray, shape: tuple[int, ...], dtype: type = np.float32
) -> None:
    if array.shape != shape or array.dtype != dtype:
        raise ValueError(f"{name} is {array.dtype} {array.shape}, not {np.dtype(dtype)} {shape}")


def _aligned_zeros(rows: int, width: int) -> np.ndarray:
    """A float32 table that starts on a cache line, so that its rows straddle none."""
    memory = np.zeros(rows * width + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + rows * width].reshape(rows, width)
