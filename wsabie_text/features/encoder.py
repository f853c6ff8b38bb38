"""The encoders, and their form in a model file."""

from typing import Any

import numpy as np

from wsabie_text.features.text import TextEncoder
from wsabie_text.features.vectors import VectorEncoder

Encoder = TextEncoder | VectorEncoder

_KINDS: dict[str, type[Encoder]] = {"text": TextEncoder, "vectors": VectorEncoder}


def dump_encoder(encoder: Encoder) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    meta, arrays = encoder.dump()
    kind = next(name for name, cls in _KINDS.items() if isinstance(encoder, cls))
    return {"kind": kind, **meta}, arrays


def restore_encoder(meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> Encoder:
    return _KINDS[meta["kind"]].restore(meta, arrays)
