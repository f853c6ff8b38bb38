"""Keeping probabilities true through updates, by what a model says of documents before it learns.

The model keeps only a few sums of that. Once they stand for enough documents, the log-odds are
stretched and shifted towards what those documents say.
"""

from dataclasses import replace

import numpy as np

from wsabie_text.scoring.calibration import Calibration
from wsabie_text.scoring.model import Drift
from wsabie_text.training.holdout import MOST_HELD_OUT, Ranking

_FEWEST = 100  # documents; fewer cannot show whether they are a fair sample
_LEAST_WORTH = 100
_RIDGE = 5


def observed(drift: Drift, calibration: Calibration, ranking: Ranking) -> Drift:
    stated = np.clip(calibration.probabilities(ranking.scores), 1e-9, 1 - 1e-9)
    odds, errors, spread = np.log(stated / (1 - stated)), ranking.hits - stated, stated - stated**2
    sums = len(odds), errors[:, 0], spread[:, 0], errors, errors * odds
    more = (*sums, spread, spread * odds, spread * odds**2)
    return Drift(*(old + np.sum(new).item() for old, new in zip(drift, more, strict=True)))


def corrected(old: Calibration, drift: Drift, learned: int) -> tuple[Calibration, Drift]:
    """The calibration of a model that has `learned` so many documents, and the sums left over."""
    if (size := drift.documents) < _FEWEST:
        return old, drift
    # Such documents were picked, as mistakes or for one label, or the model has seen them before.
    if abs(drift.first_error) > 3 * np.sqrt(drift.first_spread * (1 + size / old.documents)):
        return old, Drift()
    # The old calibration describes the model less well, the more of it is new.
    worth = max(old.documents * (1 - min(size / learned, 1)) ** 2, _LEAST_WORTH)
    curvature = np.array([[drift.spread, drift.moment], [drift.moment, drift.second_moment]])
    curvature = curvature * (1 + worth / size) + _RIDGE * np.eye(2)
    shift, stretch = np.linalg.solve(curvature, [drift.error, drift.tilt]).tolist()
    bends = [max(1 + stretch, 0.5) * bend for bend in old.bends]
    bends[-1] += shift
    return replace(old, bends=bends, documents=min(round(worth + size), MOST_HELD_OUT)), Drift()
