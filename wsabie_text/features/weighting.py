"""How much a feature's rarity counts."""

import numpy as np


def inverse_frequencies(counts: np.ndarray, documents: int) -> np.ndarray:
    """Smoothed idf. The added 1 keeps a feature that every document has from vanishing."""
    return (1 + np.log((1 + documents) / (1 + counts.astype(np.float64)))).astype(np.float32)
