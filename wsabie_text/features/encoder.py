"""The encoders, and their form in a model file."""

from typing import Any

import numpy as np

from wsabie_text.features.dense import DenseEncoder
from wsabie_text.features.text import TextEncoder
from wsabie_text.features.vectors import VectorEncoder

Encoder = TextEncoder | VectorEncoder | DenseEncoder

_KINDS: dict[str, type[Encoder]] = {
    "text": TextEncoder,
    "vectors": VectorEncoder,
    "dense": DenseEncoder,
}


def of_words(encoder: Encoder) -> TextEncoder | VectorEncoder:
    """The encoder of the sparse features, which is the one that can read a label's text."""
    if not isinstance(encoder, DenseEncoder):
        return encoder
    if encoder.text is None:
        raise ValueError("the model was trained on dense vectors, and has no words")
    return encoder.text


def dense_width(encoder: Encoder) -> int:
    return encoder.width if isinstance(encoder, DenseEncoder) else 0


def described_input(encoder: Encoder) -> str:
    if isinstance(encoder, DenseEncoder) and encoder.text is not None:
        return "text and vectors"
    return "text" if isinstance(encoder, TextEncoder) else "vectors"


def kind_of(encoder: Encoder) -> str:
    return next(name for name, cls in _KINDS.items() if isinstance(encoder, cls))


def dump_encoder(encoder: Encoder) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    meta, arrays = encoder.dump()
    return {"kind": kind_of(encoder), **meta}, arrays


def restore_encoder(meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> Encoder:
    return _KINDS[meta["kind"]].restore(meta, arrays)
