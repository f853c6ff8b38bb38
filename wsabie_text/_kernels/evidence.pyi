from enum import IntEnum

import numpy as np

from wsabie_text._kernels.matching import Matches

class Column(IntEnum):
    ODDS = 21
    GAP = 22
    PLACE = 23
    BIAS = 24
    COMPANY = 25
    BEST = 26
    EXPECTED = 27
    TOKENS = 28
    UNTRAINED = 29
    FREQUENCY = 30
    MISSED = 31
    PRECISION = 32
    OCCURRENCES = 33
    LEAD_PRECISION = 34
    COLUMNS = 35

def gather(
    matches: Matches,
    ids: np.ndarray,
    scores: np.ndarray,
    best: int,
    levels: np.ndarray,
    slope: float,
    facts: np.ndarray,
    vectors: np.ndarray,
    name_weights: np.ndarray,
    blind: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
