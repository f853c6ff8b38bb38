import numpy as np

from wsabie_text._kernels.tables import Rows

class Candidates:
    def __init__(
        self, label_vectors: np.ndarray, biases: np.ndarray, sparse: Rows, size: int, fewest: int
    ) -> None: ...
    def top(
        self, vectors: np.ndarray, rows: Rows, k: int, least: float, also: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
