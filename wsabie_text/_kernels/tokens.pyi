import numpy as np

def tokenize(
    documents: list[str | list[bytes]], letters: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]: ...
