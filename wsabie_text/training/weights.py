"""The range that each array of weights stays in, so that no score can be NaN or overflow."""

import numpy as np

from wsabie_text import storage

# By the last part of the array's name. A score multiplies two vectors and the gain, and adds the
# rest, all in float32.
_RANGES = {
    **dict.fromkeys(("feature_vectors", "label_vectors", "vectors", "centre"), (-1e9, 1e9)),
    **dict.fromkeys(("biases", "values"), (-1e30, 1e30)),
    **dict.fromkeys(("feature_squares", "label_squares", "bias_squares"), (0, 3.4e38)),
    "dense_vectors": (-1e9, 1e9),
    "dense_squares": (0, 3.4e38),
    "dense_centre": (-3e30, 3e30),
    "dense_scales": (0, 2e30),
    "dense_mixing": (-1e9, 1e9),
    "idf": (1e-6, 1e6),
    "label_counts": (0, 2**53),
}


def check_ranges(arrays: dict[str, np.ndarray]) -> None:
    for name, array in arrays.items():
        if (limits := _RANGES.get(name.rpartition(".")[2])) is None:
            continue
        least, most = limits
        for block in storage.scan(array):
            for value in (block.min(), block.max()):  # both are NaN if any number is
                if not least <= value <= most:
                    raise ValueError(
                        f"the array {name} holds {value:g}, not a number from {least:g} to {most:g}"
                    )
