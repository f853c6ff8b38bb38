"""The model's methods that say why a label fits."""

from typing import TYPE_CHECKING, Any

import numpy as np

from wsabie_text.features import inputs
from wsabie_text.features.dense import DenseEncoder
from wsabie_text.features.encoder import of_words
from wsabie_text.features.labels import Label
from wsabie_text.spelling import spell_checked
from wsabie_text.tagging.explanation import Explanation, Lexicon, Scorer, Word, explain
from wsabie_text.training.learned import Learned
from wsabie_text.training.settings import checked_integer


class Explaining:
    """The explanation methods of `Wsabie`."""

    _views: dict[str, Any]

    if TYPE_CHECKING:

        @property
        def _trained(self) -> Learned: ...

    @spell_checked
    def explain(self, doc: Any, label: Label) -> Explanation:
        """The words of a document that raised and lowered a label, as the document spells them.

        Parameters
        ----------
        doc : str, list of str, list of (int, float), or array
            The entries of a vector are named by `id2word`, or else by their ids. A dense
            feature contributes by its distance from its mean.
        label : str or int
            Any label of the model, whether or not `predict` would suggest it.

        Returns
        -------
        list of (word, float)
            Each word's contribution, from the most positive to the most negative; empty if no
            word is known. The list also has a `bias`, with which the contributions add up to
            its raw `score`, and for raw text `spans`: ``(start, end, contribution)`` of each
            occurrence.
        """
        learned = self._trained
        (batch,) = inputs.plain_batches([doc])
        encoder, scorer = learned.encoder, _scorer(learned, label)
        if not isinstance(encoder, DenseEncoder):
            return explain(encoder, batch, scorer)
        added = encoder.contributions(batch, _dense_weights(learned, scorer))
        parts: list[tuple[Word, float]] = [(i, x) for i, x in enumerate(added.tolist()) if x]
        words = Explanation([], scorer.bias, [])
        if encoder.text is not None:
            words = explain(encoder.text, inputs.Batch.of([batch.items[0][0]]), scorer)
        return Explanation(sorted(words + parts, key=lambda p: -p[1]), scorer.bias, words.spans)

    @spell_checked
    def typical_words(self, label: Label, topn: int | None = 10) -> list[tuple[Word, float]]:
        """The words that speak most for a label, with their weights, best first.

        A weight is what the word alone adds to the label's raw score, reduced for rare words.
        Words of a single training document are left out.
        """
        topn = None if topn is None else checked_integer("topn", topn, 0)
        views, learned = self._views, self._trained
        scorer = _scorer(learned, label)
        if isinstance(encoder := learned.encoder, DenseEncoder) and encoder.text is None:
            weights = encoder.mixed(_dense_weights(learned, scorer)).tolist()
            raising: list[tuple[Word, float]] = [(i, w) for i, w in enumerate(weights) if w > 0]
            return sorted(raising, key=lambda pair: -pair[1])[:topn]
        if "lexicon" not in views:
            views["lexicon"] = Lexicon(of_words(encoder), learned.counted)
        return views["lexicon"].typical(scorer, topn)


def _dense_weights(learned: Learned, scorer: Scorer) -> np.ndarray:
    table = learned.state.dense_vectors
    assert table is not None
    return np.einsum("ij,j->i", table, scorer.direction[: table.shape[1]])


def _scorer(learned: Learned, label: Label) -> Scorer:
    state, row = learned.state, learned.labels.id_of(label)
    direction = state.gain * state.label_vectors[row]
    return Scorer(row, direction, float(state.biases[row]), state.feature_vectors, state.sparse)
