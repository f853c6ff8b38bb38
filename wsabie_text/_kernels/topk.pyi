import numpy as np

from wsabie_text._kernels.tables import RoundedRows, Rows

def top_labels(
    products: np.ndarray,
    vectors: np.ndarray,
    label_vectors: np.ndarray,
    biases: np.ndarray,
    rows: Rows | None,
    sparse: Rows | RoundedRows | None,
    k: int,
    also: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]: ...
