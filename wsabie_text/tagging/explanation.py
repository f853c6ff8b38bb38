"""Sharing a label's score out among a document's words, and finding a label's typical words."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import log
from typing import Any

import numpy as np

from wsabie_text._kernels.rows import project, weigh
from wsabie_text._kernels.tables import Rows
from wsabie_text.features.inputs import Batch, is_text
from wsabie_text.features.spans import word_spans
from wsabie_text.features.text import TextEncoder
from wsabie_text.features.vectors import VectorEncoder, as_row, checked_entries

Encoder = TextEncoder | VectorEncoder
Word = str | int  # a feature without a name goes by its id
# Each feature, the place of a word that it comes from, and that word's claim on the feature.
Claims = tuple[np.ndarray, np.ndarray, np.ndarray]

_DOUBT = 3  # a word that is in this many documents gets half its weight as a typical one


class Explanation(list[tuple[Word, float]]):
    """``(word, contribution)`` pairs, from the word that raised a label most to the opposite.

    Attributes
    ----------
    bias : float
        The label's score before any word.
    network : float
        What a neural encoder adds, which cannot be shared out among the words; 0 without one.
    score : float
        The raw score: the bias, the network's part and all contributions.
    spans : list of (int, int, float)
        Start, end and contribution of each occurrence in a raw text, in reading order.
        Empty for any other kind of document.
    """

    def __init__(
        self,
        words: Iterable[tuple[Word, float]],
        bias: float,
        spans: Iterable[tuple[int, int, float]],
        network: float = 0.0,
    ) -> None:
        super().__init__(words)
        self.bias, self.spans, self.network = bias, list(spans), network
        self.score = bias + network + sum(contribution for _, contribution in self)


@dataclass(frozen=True)
class Scorer:
    """One label's score, ``direction . (V x) + bias + S x``, which is linear in the features."""

    label: int
    direction: np.ndarray  # the label's vector, times the gain
    bias: float
    feature_vectors: np.ndarray  # of the first features
    sparse: Rows | None

    def weights(self, features: np.ndarray) -> np.ndarray:
        """What a unit of each of these features adds."""
        weights, embedded = np.zeros(len(features)), features < len(self.feature_vectors)
        weights[embedded] = self._along(self.feature_vectors[features[embedded]])
        if self.sparse is not None:
            weights += self._column(self.sparse.take(features.astype(np.int64)))
        return weights

    def all_weights(self, features: int) -> np.ndarray:
        """`weights` of every feature, without copying the tables."""
        weights = np.zeros(features) if self.sparse is None else self._column(self.sparse)
        weights[: len(self.feature_vectors)] += self._along(self.feature_vectors)
        return weights

    def _along(self, vectors: np.ndarray) -> np.ndarray:
        return np.einsum("ij,j->i", vectors, self.direction)  # not BLAS, which a fork can hang

    def _column(self, rows: Rows) -> np.ndarray:
        entries = np.flatnonzero(rows.ids == self.label)
        owners = np.searchsorted(rows.indptr, entries, "right") - 1
        return np.bincount(owners, rows.values[entries], len(rows)).astype(np.float64)


def explain(encoder: Encoder, batch: Batch, scorer: Scorer) -> Explanation:
    """Explain the score of the batch's one document."""
    rows, (item,) = encoder.encode(batch), batch.items
    if not len(rows.ids):
        return Explanation([], scorer.bias, [])
    spans: list[tuple[int, int]] = []
    if is_text(item):
        if isinstance(item, str) or not encoder.analyzer.whole_tokens:
            text = item if isinstance(item, str) else " ".join(item)
            spans, owners = word_spans(text)
            words: list[Any] = [text[start:end] for start, end in spans]
        else:
            words = [str(token) for token in item if token]
            owners = list(range(len(words)))
        features, tokens, claims = _token_claims(encoder, batch, rows)
        places = np.array(owners)[tokens]
    else:
        words, (features, places, claims) = _vector_claims(encoder, batch, rows)

    order = np.argsort(rows.ids)
    entries = order[np.searchsorted(rows.ids, features, sorter=order)]
    per_claim = rows.values * scorer.weights(rows.ids) / np.bincount(entries, claims)
    shares = np.bincount(places, claims * per_claim[entries], len(words)).tolist()
    totals: dict[Word, float] = {}
    for word, share in zip(words, shares, strict=True):
        totals[word] = totals.get(word, 0) + share
    located = zip(spans, shares, strict=True) if isinstance(item, str) else ()
    return Explanation(
        sorted(((word, total) for word, total in totals.items() if total), key=lambda p: -p[1]),
        scorer.bias,
        ((*span, share) for span, share in located if share),
    )


def _token_claims(encoder: Encoder, batch: Batch, rows: Rows) -> Claims:
    """Each occurrence has an equal claim, which the two tokens of a pair split."""
    if isinstance(encoder, TextEncoder):
        features, firsts, lasts = encoder.occurrences(encoder.parse(batch))
        return np.tile(features, 2), np.concatenate([firsts, lasts]), np.ones(2 * len(features))
    (item,) = batch.items
    if isinstance(item, str):
        ids = [encoder._word_ids.get(token) for token in encoder.analyzer.tokens(item)]
    else:
        indptr, found, _ = encoder.parse(Batch.of([token] for token in item if token))
        ids = np.where(np.diff(indptr), np.append(found, -1)[indptr[:-1]], -1).tolist()
    feature_of = dict(zip(encoder.ids[rows.ids].tolist(), rows.ids.tolist(), strict=True))
    features = np.array([feature_of.get(i, -1) for i in ids])
    tokens = np.flatnonzero(features >= 0)
    return features[tokens], tokens, np.ones(len(tokens))


def _vector_claims(encoder: Encoder, batch: Batch, rows: Rows) -> tuple[list[Any], Claims]:
    """The names of a vector's entries, and their claims."""
    if not isinstance(encoder, TextEncoder):
        names = _names(encoder, rows.ids)
        return names, (rows.ids, np.arange(len(names)), np.ones(len(names)))
    _, ids, counts = checked_entries(batch.map(as_row), batch)
    pieces = encoder.pieces(encoder.word_rows[ids])
    places = np.repeat(np.arange(len(ids)), np.diff(pieces.indptr))
    names = _names(encoder, encoder.word_rows[ids])
    return names, (pieces.ids, places, pieces.values * counts[places].astype(np.float64))


def _names(encoder: Encoder, features: np.ndarray) -> list[Any]:
    if isinstance(encoder, TextEncoder):
        return encoder.strings(features)
    names = encoder.id2word or {}
    return [names.get(i, i) for i in encoder.ids[features].tolist()]


class Lexicon:
    """The words that may be called typical of a label, each as a document of its own."""

    def __init__(self, encoder: Encoder, documents: int) -> None:
        features = (
            encoder.word_rows if isinstance(encoder, TextEncoder) else np.arange(encoder.size)
        )
        counts = encoder.document_counts(documents)
        if counts is not None:
            features = features[counts[features] > 1.5]
        self.words = _names(encoder, features)
        if isinstance(encoder, TextEncoder):
            table = encoder.analyzer.table
            if table and (forms := _natural_forms(table.pairs())):  # older files have no table
                features = features[np.array([stem in forms for stem in self.words], bool)]
                self.words = [forms[stem] for stem in self.words if stem in forms]
            self.rows = encoder.pieces(features)
        else:
            ones = np.ones(len(features), np.float32)
            self.rows = Rows(
                np.arange(len(ones) + 1), features.astype(np.int32), ones, encoder.size
            )
        weigh(self.rows, encoder.idf)
        self.trust = 1 if counts is None else counts[features] / (counts[features] + _DOUBT)

    def typical(self, scorer: Scorer, topn: int | None) -> list[tuple[Word, float]]:
        column = scorer.all_weights(self.rows.width).astype(np.float32)[:, None]
        weights = project(self.rows, column)[:, 0] * self.trust
        raising = np.flatnonzero(weights > 0)
        best = raising[np.argsort(-weights[raising], kind="stable")[:topn]]
        return [(self.words[i], float(weights[i])) for i in best.tolist()]


def _natural_forms(pairs: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    """A word for each stem: short, as a plain form is, and met early, as a misspelling is not."""
    best: dict[bytes, tuple[float, bytes]] = {}
    for place, (word, stem) in enumerate(pairs):
        candidate = len(word) + 1.5 * log(place + 100), word
        best[stem] = min(candidate, best.get(stem, candidate))
    return {stem.decode(): word.decode() for stem, (_, word) in best.items()}
