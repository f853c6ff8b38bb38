"""The model's methods that say why a label fits."""

from typing import TYPE_CHECKING, Any

from wsabie_text.features import inputs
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
            The entries of a vector are named by `id2word`, or else by their ids.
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
        return explain(learned.encoder, batch, _scorer(learned, label))

    @spell_checked
    def typical_words(self, label: Label, topn: int | None = 10) -> list[tuple[Word, float]]:
        """The words that speak most for a label, with their weights, best first.

        A weight is what the word alone adds to the label's raw score, reduced for rare words.
        Words of a single training document are left out.
        """
        topn = None if topn is None else checked_integer("topn", topn, 0)
        views, learned = self._views, self._trained
        scorer = _scorer(learned, label)
        if "lexicon" not in views:
            views["lexicon"] = Lexicon(learned.encoder, learned.counted)
        return views["lexicon"].typical(scorer, topn)


def _scorer(learned: Learned, label: Label) -> Scorer:
    state, row = learned.state, learned.labels.id_of(label)
    direction = state.gain * state.label_vectors[row]
    return Scorer(row, direction, float(state.biases[row]), state.feature_vectors, state.sparse)
