import numpy as np

def take_changes(
    table: np.ndarray, before: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
def add_changes(
    table: np.ndarray,
    rows: np.ndarray,
    scales: np.ndarray,
    codes: np.ndarray,
    bound: float,
    copy: np.ndarray | None = None,
) -> None: ...
def take_entries(values: np.ndarray, before: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...
