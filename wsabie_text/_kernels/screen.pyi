import numpy as np

from wsabie_text._kernels.tables import RoundedRows, Rows

def can_screen(label_vectors: np.ndarray, biases: np.ndarray) -> bool: ...

class Screen:
    def __init__(self, label_vectors: np.ndarray, biases: np.ndarray) -> None: ...
    def top(
        self,
        vectors: np.ndarray,
        rows: Rows | None,
        sparse: Rows | RoundedRows | None,
        k: int,
        also: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]: ...
