"""Normalising, tokenising and stemming text."""

import unicodedata
from collections.abc import Callable, Container
from copy import copy
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from wsabie_text._kernels.stems import Stems
from wsabie_text._kernels.tokens import tokenize
from wsabie_text._kernels.vocabulary import Pairs
from wsabie_text._runtime.checks import DocumentTypeError
from wsabie_text._runtime.forking import without_fork
from wsabie_text._runtime.languages import DEFAULT_STEMMER, checked_language
from wsabie_text.features.folding import folded, letter_table, visible
from wsabie_text.features.snowball import stem_words
from wsabie_text.features.tokens import Tokens, split

_MOST_CACHED_STEMS = 1_000_000
_MOST_KEPT_STEMS = 100_000
_LONGEST_STEM = 400  # bytes; words of more than 100 are not stemmed
MOST_STEM_BYTES = 2 * _MOST_KEPT_STEMS * (_LONGEST_STEM + 1)  # of a saved table


def normalize(text: str) -> str:
    if not text.isascii():
        # Lower-casing the Turkish dotted capital would leave a loose dot behind.
        text = unicodedata.normalize("NFKC", text).replace("İ", "i")
    return text.lower()


def _normalize_turkish(text: str) -> str:
    return normalize(
        unicodedata.normalize("NFKC", text).replace("I", "\N{LATIN SMALL LETTER DOTLESS I}")
    )


@cache
def _nltk_stemmer(language: str) -> Callable[[str], str]:
    with without_fork():  # a child would wait for ever on a module that is half imported
        from nltk.stem.snowball import SnowballStemmer

    stemmer = SnowballStemmer(language).stemmer
    if language == "arabic":  # it keeps notes on itself, which would carry over to other words
        return lambda word: copy(stemmer).stem(word)
    return stemmer.stem


def _stemmed(words: list[bytes], language: str, stemmer: str) -> list[bytes]:
    if stemmer == "nltk":
        return [_nltk_stemmer(language)(word.decode()).encode() for word in words]
    return stem_words(words, language)


class StemTable:
    """The stems of a corpus's first different words, which a model keeps.

    They outlast changes in the stemmer's library, and often spare the seconds of importing NLTK.
    """

    def __init__(self, language: str, stemmer: str) -> None:
        self._language, self._stemmer, self._open = language, stemmer, True
        self._known: Any = {}  # a dict, or from a file `Pairs`, in a quarter of the memory

    def stems(self, tokens: list[bytes]) -> list[bytes]:
        stems: list[Any] = list(map(self._known.get, tokens))
        if new := [place for place, stem in enumerate(stems) if stem is None]:
            found = _stemmed([tokens[place] for place in new], self._language, self._stemmer)
            for place, stem in zip(new, found, strict=True):
                stems[place] = stem or tokens[place]
            if self._open:
                room = max(_MOST_KEPT_STEMS - len(self._known), 0)
                self._known.update([(tokens[place], stems[place]) for place in new[:room]])
        return stems

    def pairs(self) -> list[tuple[bytes, bytes]]:
        """Each word and its stem, in the order in which they were first met."""
        return list(self._known.items())

    def reopen(self) -> None:
        self._known, self._open = dict(self._known.items()), True

    def close(self, stems: Container[str] | None) -> None:
        """Take no more words, and keep only those with these stems, if any are given."""
        self._open = False
        if stems is not None:
            self._known = {word: s for word, s in self._known.items() if s.decode() in stems}

    def dump(self) -> np.ndarray:
        return np.frombuffer(b"\xff".join(chain.from_iterable(self._known.items())), np.uint8)

    def restore(self, data: np.ndarray | None) -> None:
        self._known, self._open = {}, False
        if data is None or not len(data):
            return
        is_mark = data == 0xFF
        # The bound on the cuts has room for what racing threads add past the limit.
        cuts = np.flatnonzero(is_mark) if is_mark.sum() < 4 * _MOST_KEPT_STEMS else np.empty(0)
        sizes = np.diff(cuts, prepend=-1, append=len(data)) - 1
        if len(sizes) % 2 or sizes.max() > _LONGEST_STEM or not sizes.all():
            raise ValueError("the table of stems is not a list of words and their stems")
        try:
            data.tobytes().replace(b"\xff", b" ").decode()
        except UnicodeDecodeError:
            raise ValueError("the table of stems is not UTF-8") from None
        self._known = Pairs(data)


class Analyzer:
    """Turns raw text, or lists of tokens, into a stream of normalised tokens.

    With `whole_tokens`, the tokens in a list are kept as they are cut. Without, they are cut
    again like raw text, so that ``"bread?"`` finds the word that training on raw text saw.
    If it `folds`, markup and the ways of writing one word do not matter; see `features.folding`.
    """

    def __init__(
        self,
        language: str | None,
        whole_tokens: bool,
        stemmer: str = DEFAULT_STEMMER,
        *,
        folds: bool = False,
    ) -> None:
        self.language, self.whole_tokens, self.stemmer = language, whole_tokens, stemmer
        self.table = StemTable(checked_language(language, stemmer), stemmer) if language else None
        self._stems = Stems(self.table.stems, _MOST_CACHED_STEMS) if self.table else None
        is_turkish = language is not None and checked_language(language) == "turkish"
        self._lower = _normalize_turkish if is_turkish else normalize
        self.folds, self.letters = folds, letter_table(turkish=is_turkish) if folds else None

    def normalized(self, text: str) -> str:
        """Of text that is all `visible`."""
        return folded(self._lower(text)) if self.folds else self._lower(text)

    def prepare(self, item: Any) -> str | list[bytes]:
        """Check and normalise one document, for `stream`."""
        if isinstance(item, str):
            return self.normalized(visible(item) if self.folds else item)
        if not isinstance(item, (list, tuple, np.ndarray)):
            raise DocumentTypeError(f"expected text or a list of tokens, not {item!r:.60}")
        for token in item:
            if not isinstance(token, str):
                raise DocumentTypeError(
                    f"expected text or a list of tokens, but it holds {token!r:.60}"
                )
        if self.whole_tokens:
            return [self._lower(token).encode(errors="replace") for token in item]
        return self.prepare(" ".join(item))

    def stream(self, prepared: list[str | list[bytes]]) -> Tokens:
        stream = tokenize(prepared, self.letters)
        return Tokens(*(stream if self._stems is None else self._stems.replace(*stream)))

    def tokens(self, item: Any) -> list[str]:
        return [token.decode() for token in split(self.stream([self.prepare(item)]).text)]
