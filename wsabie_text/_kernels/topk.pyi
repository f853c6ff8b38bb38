import numpy as np

def top_labels(
    products: np.ndarray,
    vectors: np.ndarray,
    label_vectors: np.ndarray,
    biases: np.ndarray,
    k: int,
) -> tuple[np.ndarray, np.ndarray]: ...
