from typing import Any

import numpy as np

class Rows:
    indptr: np.ndarray
    ids: np.ndarray
    values: Any
    count: int
    width: int
    longest: int
    def __init__(
        self, indptr: np.ndarray, ids: np.ndarray, values: np.ndarray | None, width: int
    ) -> None: ...
    def __len__(self) -> int: ...
    def take(self, chosen: np.ndarray) -> Rows: ...
    def to_scipy(self) -> Any: ...
