"""Everything that training changes, in one object."""

from dataclasses import dataclass

import numpy as np

from wsabie_text.training.recipe import Recipe


@dataclass
class State:
    feature_vectors: np.ndarray  # V
    label_vectors: np.ndarray  # W
    biases: np.ndarray
    # Adagrad's sums of squared gradients, one for each row.
    feature_squares: np.ndarray
    label_squares: np.ndarray
    bias_squares: np.ndarray
    epochs_done: int = 0

    @classmethod
    def initial(cls, recipe: Recipe, features: int, labels: int, seed: int) -> "State":
        vectors = aligned_zeros(labels, recipe.vector_size)
        np.random.default_rng(seed).standard_normal(dtype=np.float32, out=vectors)
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        vectors *= (recipe.first_length * recipe.max_norm / lengths)[:, None]
        return cls(
            feature_vectors=aligned_zeros(features, recipe.vector_size),
            label_vectors=vectors,
            biases=np.zeros(labels, np.float32),
            feature_squares=np.full(features, recipe.first_squares * recipe.gain**2, np.float32),
            label_squares=np.full(labels, recipe.first_squares, np.float32),
            bias_squares=np.full(labels, recipe.first_squares, np.float32),
        )

    def check(self, features: int, labels: int, width: int) -> None:
        """Refuse arrays that do not fit together, as those from a file might not."""
        check_array("feature_vectors", self.feature_vectors, (features, width))
        check_array("feature_squares", self.feature_squares, (features,))
        check_array("label_vectors", self.label_vectors, (labels, width))
        for name in ("biases", "label_squares", "bias_squares"):
            check_array(name, getattr(self, name), (labels,))


def check_array(
    name: str, array: np.ndarray, shape: tuple[int, ...], dtype: type = np.float32
) -> None:
    if array.shape != shape or array.dtype != dtype:
        raise ValueError(f"{name} is {array.dtype} {array.shape}, not {np.dtype(dtype)} {shape}")


def aligned_zeros(rows: int, width: int) -> np.ndarray:
    """A float32 table that starts on a cache line, so that its rows straddle none."""
    memory = np.zeros(rows * width + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + rows * width].reshape(rows, width)
