from collections.abc import Mapping

import numpy as np

def tokenize(documents: list[str | list[bytes]]) -> tuple[np.ndarray, np.ndarray]: ...
def replace_tokens(
    stream: np.ndarray, offsets: np.ndarray, replacements: Mapping[bytes, bytes]
) -> tuple[np.ndarray, np.ndarray]: ...
