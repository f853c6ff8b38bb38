"""The encoders, and their names in a model file."""

from wsabie_text.features.text import TextEncoder
from wsabie_text.features.vectors import VectorEncoder

Encoder = TextEncoder | VectorEncoder

ENCODERS: dict[str, type[Encoder]] = {"text": TextEncoder, "vectors": VectorEncoder}
