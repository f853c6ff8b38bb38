"""Vectors in the word2vec format, which ends a key at a space and has no quoting."""

import pickle
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from inspect import signature
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
from gensim.models import KeyedVectors

from wsabie_text._runtime import streams

# A percent sign only where it could pass for an escape, so that `unquote` undoes exactly this.
_UNSAFE = re.compile(r"[\s\x00-\x1f\ud800-\udfff]|%(?=[0-9A-Fa-f]{2})")


def _escaped(key: Any) -> str:
    return _UNSAFE.sub(lambda found: quote(found[0], errors="surrogatepass"), str(key))


class Vectors(KeyedVectors):
    """What `lv` and `wv` are. Gensim would write a key with a space, and then misread the file."""

    def most_similar(
        self, positive: Any = None, negative: Any = None, topn: Any = 10, *args: Any, **options: Any
    ) -> Any:
        hidden = len(self.index_to_key) - len(self.key_to_index)
        if not (hidden and isinstance(topn, int) and topn > 0):
            return super().most_similar(positive, negative, topn, *args, **options)
        found = super().most_similar(positive, negative, topn + hidden, *args, **options)
        return [pair for pair in found if pair[0] in self.key_to_index][:topn]

    def save_word2vec_format(self, fname: Any, *args: Any, **options: Any) -> None:
        keys, rows = list(map(_escaped, self.key_to_index)), list(self.key_to_index.values())
        if repeated := [key for key, count in Counter(keys).items() if count > 1]:
            raise ValueError(f"{repeated[0]} is a key both as a number and as text; rename one")
        plain = _with_keys(KeyedVectors(self.vector_size), keys, self.vectors[rows])
        # Gensim writes the commonest first, and warns where there are no counts.
        plain.expandos = {"count": np.arange(len(keys), 0, -1)}
        plain.expandos |= {name: values[rows] for name, values in self.expandos.items()}
        given = signature(plain.save_word2vec_format).bind(fname, *args, **options).arguments
        mode = "ab" if given.get("append") else "wb"
        with ExitStack() as stack:
            for name in ("fname", "fvocab"):
                if given.get(name) is not None:
                    given[name] = stack.enter_context(streams.as_local_file(given[name], mode))
            plain.save_word2vec_format(**given)

    def save(self, fname_or_handle: Any, *args: Any, **options: Any) -> None:
        if streams.is_location(fname_or_handle) and not streams.local_path(fname_or_handle):
            # Gensim would log the URL, and keep it among the copy's lifecycle events.
            with streams.open_target(fname_or_handle) as stream:
                pickle.dump(self, stream, protocol=4)
        else:
            super().save(fname_or_handle, *args, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        # As Gensim's own class, so that a saved copy opens where this package is not installed.
        return KeyedVectors, (self.vector_size,), vars(self)


def _with_keys(result: Any, keys: list[Any], vectors: np.ndarray) -> Any:
    result.index_to_key, result.next_index, result.vectors = keys, len(keys), vectors
    result.key_to_index = {key: i for i, key in enumerate(keys)}
    return result


def keyed_vectors(keys: list[Any], vectors: np.ndarray, hidden: Iterable[int] = ()) -> KeyedVectors:
    """A read-only view, so that nothing done through it can change the model."""
    result = _with_keys(Vectors(vectors.shape[1]), list(keys), vectors.view())
    for row in hidden:
        del result.key_to_index[keys[row]]
    result.vectors.flags.writeable = False
    # A feature that never needed a step is all zeros. Give it a cosine of 0 instead of NaN.
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    result.norms = np.where(lengths > 0, lengths, np.inf)
    return result


def load_word2vec_format(fname: streams.Location, *, binary: bool = False) -> KeyedVectors:
    """Read a word2vec file, and undo the percent-encoding of its keys.

    It is the inverse of ``save_word2vec_format`` on a model's `lv` or `wv`, except that
    every key comes back as a string.
    """
    name = streams.source_name(fname)
    try:
        with streams.as_local_file(fname, "rb") as path:
            try:
                read = KeyedVectors.load_word2vec_format(path, binary=binary)
            except (ValueError, EOFError) as error:
                kind = "binary" if binary else "text"
                raise ValueError(f"{name}: not a word2vec {kind} file ({error!s:.100})") from error
    except streams.DamagedStreamError as error:
        raise ValueError(f"{name}: {error}") from error
    keys = list(map(_unescaped, read.index_to_key))
    return _with_keys(Vectors(read.vector_size), keys, read.vectors)


def _unescaped(key: Any) -> Any:
    try:
        return unquote(key, errors="surrogatepass") if isinstance(key, str) else key
    except UnicodeDecodeError:  # a file from elsewhere, whose "%ff" means nothing
        return key
