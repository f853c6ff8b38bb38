"""How labels' names are spelt, for comparing labels that have few documents or none."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator

import numpy as np

from wsabie_text.labels.index import Labels
from wsabie_text.labels.keys import Label, own_words

_SEPARATORS = re.compile(r"[\s_\-/:,;()'&]+")  # not "+", "#" or ".", which tell C from C++
_ACCENTS = re.compile("(?<=[a-z])[\u0300-\u036f]+")
_PLURAL = re.compile(r"(?:(?<=\w[cs]h|\wss)|(?<=\w\w[ox]))es?\b|(?<=\w\w[^s\W])s\b")
_LONGEST = 100  # characters; the rest is a description
_BITS, _COPIES = 20, 8  # of a piece's hash; and the dimensions that each piece adds to
_LABELS_AT_ONCE = 1 << 13


def plain_name(labels: Labels, label: Label) -> str:
    """Its words without case, accents, separators or English plurals; "" for an opaque id."""
    name = (own_words(label) or labels.concept(label).name)[:_LONGEST].casefold()
    name = _SEPARATORS.sub(" ", _ACCENTS.sub("", unicodedata.normalize("NFKD", name)))
    return _PLURAL.sub("", re.sub(r"(?<=\w{2})(?:ies|ie|y)\b", "i", name)).strip()


class Spelling:
    """A random projection of each name's pieces of four bytes, of which rare ones count most.

    It needs no training. A label without a name gets a direction of its own.
    """

    def __init__(self, labels: Labels, *, uses_names: bool = True) -> None:
        self.names = [plain_name(labels, key) if uses_names else "" for key in labels.keys]
        self._keys, counts = labels.keys, np.ones(1 << _BITS)
        for start in range(0, len(labels), _LABELS_AT_ONCE):
            _, pieces = self._pieces(slice(start, start + _LABELS_AT_ONCE))
            counts += np.bincount(_bucket(pieces), minlength=len(counts))
        self._weights = np.log1p(max(len(labels), 100) / counts).astype(np.float32)

    def vectors(self, part: slice, width: int) -> np.ndarray:
        """Unit vectors for some of the labels."""
        owners, pieces = self._pieces(part)
        size, weights = len(self._keys[part]), self._weights[_bucket(pieces)]
        sums = np.zeros(size * width)
        for _ in range(_COPIES):
            pieces = _mixed(pieces)
            places = owners * width + _bucket(pieces) % width
            sums += np.bincount(places, np.where(pieces & 1, weights, -weights), len(sums))
        rows = sums.reshape(size, width).astype(np.float32)
        return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)

    def _texts(self, part: slice) -> Iterator[bytes]:
        for key, name in zip(self._keys[part], self.names[part], strict=True):
            yield f" {name} ".encode(errors="replace").ljust(4) if name else _own_bytes(key)

    def _pieces(self, part: slice) -> tuple[np.ndarray, np.ndarray]:
        """The place in `part` of the label that has each piece, and the piece's hash."""
        texts = list(self._texts(part))
        data = np.frombuffer(b"".join(texts), np.uint8).astype(np.uint64)
        owners = np.repeat(np.arange(len(texts)), [*map(len, texts)])
        pieces = data[:-3] << 24 | data[1:-2] << 16 | data[2:-1] << 8 | data[3:]
        is_whole = owners[:-3] == owners[3:]
        return owners[3:][is_whole], _mixed(pieces[is_whole])


def _own_bytes(label: Label) -> bytes:
    return hashlib.sha1(ascii(label).encode(), usedforsecurity=False).digest()


def _mixed(values: np.ndarray) -> np.ndarray:
    values = (values ^ values >> 31) * np.uint64(0x9E3779B97F4A7C15)
    return values ^ values >> 29


def _bucket(hashes: np.ndarray) -> np.ndarray:
    return (hashes >> 64 - _BITS).astype(np.int64)
