"""What every trained model can do, whatever turns its documents into vectors."""

import heapq
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from wsabie_text.features import inputs
from wsabie_text.features.labels import Label, Labels
from wsabie_text.parallel import in_order
from wsabie_text.sources import Source
from wsabie_text.spelling import spell_checked
from wsabie_text.tagging import evaluation, similarity
from wsabie_text.tagging.tagger import Tagger
from wsabie_text.training.settings import Settings, checked_integer, checked_number

if TYPE_CHECKING:
    from distributed import Client
    from gensim.models import KeyedVectors

Threshold = float | Literal["auto"] | None
Chosen = Iterable[Label] | None

_LEAST_TRANSFORMED = 0.01  # as the minimum_probability of Gensim's topic models


class TaggingModel:
    """`_trained` has `tagger`, `labels`, `aliases`, `label_texts`, `label_counts` and
    `corpus_count`.
    """

    _settings: Settings
    _views: dict[str, Any]  # what is derived from the weights, until they change

    if TYPE_CHECKING:

        @property
        def _trained(self) -> Any: ...
        @property
        def _labels(self) -> Labels: ...
        @property
        def _similarity_vectors(self) -> np.ndarray: ...

    @property
    def workers(self) -> int:
        """Threads for training and for tagging many documents. A network uses PyTorch's own."""
        return self._settings.threads

    @workers.setter
    def workers(self, value: int | None) -> None:
        self._settings = replace(self._settings, workers=value)

    @spell_checked
    def predict(
        self,
        doc: Any,
        topn: int | None = 5,
        threshold: Threshold = None,
        *,
        only: Chosen = None,
        exclude: Chosen = None,
    ) -> list[tuple[Label, float]]:
        """Rank the labels for one document.

        Parameters
        ----------
        doc : str, list of str, list of (int, float), or array
            A document, in the form that the model was trained on.
        topn : int or None
            The most labels to return; None for no limit.
        threshold : float or "auto", optional
            Leave out less probable labels. "auto" is the model's own `threshold`.
        only, exclude : list of labels, optional
            Choose among these labels, or among the others. Their probabilities stay the same.

        Returns
        -------
        list of (label, float)
            Best first; empty if no word is known. Each score is that label's own probability,
            so they need not sum to 1.
        """
        if inputs.is_several_texts(doc):
            warnings.warn(
                "predict reads a list as the tokens of one document; "
                "for several documents, call predict_many",
                stacklevel=3,
            )
        # Options that are not used are not passed: a subclass's method may not take them.
        chosen: Any = {k: v for k, v in (("only", only), ("exclude", exclude)) if v is not None}
        return next(self.predict_many([doc], topn, threshold, **chosen))

    @spell_checked
    def predict_many(
        self,
        docs: Any,
        topn: int | None = 5,
        threshold: Threshold = None,
        *,
        only: Chosen = None,
        exclude: Chosen = None,
        client: "Client | None" = None,
    ) -> Iterator[list[tuple[Label, float]]]:
        """`predict` for each document of an iterable or row of a matrix: lazy, and much faster.

        With a Dask `client`, `docs` is a `read_corpus` of files, which the workers read and tag.
        A neural model takes none.
        """
        if client is not None:
            found = self._tag_files(client, docs, topn, threshold, only, exclude)
            return (tags for _, tags in found)
        (tagger, labels), limits = self._tagging, self._limits(topn, threshold)
        if (allowed := labels.allowed(only, exclude)) is not None:
            tagger = replace(tagger, allowed=allowed)
        batches, ahead = inputs.plain_batches(docs), inputs.is_worth_reading_ahead(docs)
        suggestions = tagger.suggest_all(batches, *limits, self.workers, ahead=ahead)
        return (
            list(zip(map(labels.names.__getitem__, ids), probabilities, strict=True))
            for ids, probabilities in suggestions
        )

    def _tag_files(
        self,
        client: "Client",
        docs: Any,
        topn: int | None,
        threshold: Threshold,
        only: Chosen = None,
        exclude: Chosen = None,
    ) -> Iterator[tuple[Any, list[tuple[Label, float]]]]:
        from wsabie_text.distributed.tagging import tag_files

        allowed = self._labels.allowed(only, exclude)
        return tag_files(client, self._trained, docs, *self._limits(topn, threshold), allowed)

    @spell_checked
    def best_documents(self, label: Label, docs: Any, topn: int = 10) -> list[tuple[Any, float]]:
        """The documents for which `label` is most probable, best first. `docs` streams.

        Returns
        -------
        list of (id, float)
            A document is known by its `id` if it has one, and else by its position from 0.
            Those of `read_corpus` always have one, which for a file without ids counts from 1.
        """
        (tagger, labels), topn = self._tagging, checked_integer("topn", topn, 0)
        tagger = replace(tagger, allowed=np.array([labels.id_of(label)]))

        def work(batch: inputs.Batch) -> list[tuple[Any, float]]:
            pairs = zip(batch.places, tagger.suggest(batch, 1, None), strict=True)
            return [(n - 1 if name is None else name, p[0]) for (n, name), (_, p) in pairs if p]

        scored = chain.from_iterable(in_order(work, inputs.plain_batches(docs), self.workers))
        return heapq.nlargest(topn, scored, key=itemgetter(1))

    def _limits(self, topn: int | None, threshold: Threshold) -> tuple[int | None, float | None]:
        most = None if topn is None else checked_integer("topn", topn, 0)
        if threshold == "auto":
            threshold = self.threshold
        return most, None if threshold is None else checked_number("threshold", threshold, 0, 1)

    def __getitem__(self, bow: Any) -> Any:
        """Transform a document into ``(label id, probability)`` pairs, or a corpus lazily.

        Ids are rows of `lv`, in rising order. The best label and all from 0.01 up are listed.
        """
        tagger = self._tagging[0]
        if self._is_corpus(bow):
            from gensim.interfaces import TransformedCorpus

            return TransformedCorpus(self, inputs.as_sequence(bow))
        (batch,) = inputs.plain_batches([bow])
        ((ids, probabilities),) = tagger.suggest(batch, None, _LEAST_TRANSFORMED, at_least=1)
        return sorted(zip(ids, probabilities, strict=True))

    def _is_corpus(self, value: Any) -> bool:
        return inputs.is_corpus(value)

    def infer_vector(self, doc: Any) -> np.ndarray:
        """The document's place in the space of `lv`; zeros if no feature has a vector."""
        (batch,) = inputs.plain_batches([doc])
        tagger = self._tagging[0]
        return tagger.embed(tagger.encode(batch))[0]

    @spell_checked
    def most_similar(
        self, positive: Any = None, negative: Any = None, topn: int | None = 10
    ) -> list[tuple[Label, float]]:
        """The labels nearest by cosine to the `positive` labels or vectors less the `negative`."""
        topn = None if topn is None else checked_integer("topn", topn, 0)
        labels = self._trained.labels
        if isinstance(negative, int) and negative not in labels:
            raise KeyError(f"the model has no label {negative}; did you mean topn={negative}?")
        return similarity.most_similar(self._similarity_vectors, labels, positive, negative, topn)

    @spell_checked
    def evaluate(self, docs: Any, *, tags: Any = None) -> dict[str, Any]:
        """Measure the model on tagged documents: "p@1", "ndcg@5", "micro_f1" and more.

        Labels that the model never saw count as misses. Documents without tags are left out.
        """
        return self._evaluate(docs, tags)

    def _evaluate(
        self, docs: Any, tags: Any, observe: evaluation.Observer | None = None
    ) -> dict[str, Any]:
        learned, (tagger, labels) = self._trained, self._tagging
        batches = Source(docs, None, tags, None, None).batches(learned.aliases)
        counts = learned.label_counts, learned.corpus_count
        return evaluation.evaluate(tagger, batches, labels, *counts, self.workers, observe)

    @property
    def lv(self) -> "KeyedVectors":
        """Label vectors, for comparing labels. Cosines with them do not give `predict`'s order.

        Merged and retired labels keep their rows, but cannot be looked up, found or exported.
        """
        if "lv" not in self._views:
            from wsabie_text.word2vec import keyed_vectors

            self._views["lv"] = keyed_vectors(
                self._labels.names, self._similarity_vectors, self._labels.retired
            )
        return self._views["lv"]

    @property
    def threshold(self) -> float:
        """The probability from which tags gave the best micro F1 on held-out documents."""
        return self._tagging[0].calibration.threshold

    @property
    def _tagging(self) -> tuple[Tagger, Labels]:
        """A tagger, and the labels that its ids stand for, even if `build_vocab` runs meanwhile."""
        views = self._views  # training replaces it, perhaps on another thread
        if "tagging" not in views:
            learned = self._trained
            views["tagging"] = learned.tagger, learned.labels
        return views["tagging"]
