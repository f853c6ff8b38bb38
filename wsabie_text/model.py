"""`Wsabie`, the model as Gensim users know one."""

import logging
import time
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from wsabie_text.base import TaggingModel
from wsabie_text.editing import Editing
from wsabie_text.explaining import Explaining
from wsabie_text.features import names
from wsabie_text.features.encoder import dense_width, described_input, of_words
from wsabie_text.features.labels import Label, Labels
from wsabie_text.features.text import TextEncoder
from wsabie_text.saving import Saving
from wsabie_text.sources import Source
from wsabie_text.spelling import spell_checked
from wsabie_text.streams import Location
from wsabie_text.tagging import similarity
from wsabie_text.training import growth, pretrained
from wsabie_text.training.checkpoint import EVERY, opened
from wsabie_text.training.fit import Run
from wsabie_text.training.learned import Learned
from wsabie_text.training.recipe import recipe_for
from wsabie_text.training.settings import Settings, checked_epochs, checked_number
from wsabie_text.training.state import State
from wsabie_text.training.update import Update, schedule

if TYPE_CHECKING:
    from distributed import Client
    from gensim.corpora import Dictionary
    from gensim.models import KeyedVectors

logger = logging.getLogger(__name__)


class Wsabie(TaggingModel, Explaining, Editing, Saving):
    """A document tagger: features and labels in one vector space, trained with the WARP loss.

    Given documents, the constructor builds the vocabulary and trains. Options left at None
    are chosen from the corpus.

    Parameters
    ----------
    documents : iterable, optional
        ``TaggedDocument`` objects or ``(x, tags)`` pairs, where x is raw text, a list of tokens,
        a Gensim vector, a one-dimensional array, or a tuple of text and an array. With `tags`,
        the x alone, a matrix, or the path of a ``.npy`` file.
        It is read once, so a generator will do.
    tags : iterable of lists, or a matrix of zeros and ones, optional
        The labels of each document: strings or integers.
    corpus_file : path or URL, optional
        A file for `read_corpus`, in place of `documents`.
    id2word : Dictionary or mapping, optional
        The words behind the feature ids. Text is then limited to these words.
    label_texts : mapping, path or False, optional
        A name or description for labels, or a vocabulary file of them, as evidence beside the
        labels' own words. False uses neither. "classic" ignores them.
    word_vectors : gensim.models.KeyedVectors, optional
        Pretrained vectors, of any size, from which the words' vectors start.
    algorithm : {"pooled", "classic"}
        "classic" is WSABIE as published. "pooled" adds hard negatives, a sparse term and richer
        features, and is much more accurate.
    vector_size : int
        The dimensions of the space.
    epochs : int, optional
        Passes over the corpus. Left unset, training may stop early.
    alpha : float, optional
        The learning rate at the start; it falls evenly to 0.
    max_norm : float
        No feature or label vector grows longer than this.
    rank_weights : {"harmonic", "constant"} or sequence of float
        What it costs a true label to lose each place. "constant" is the AUC loss. A sequence
        must not increase, and places past its end cost nothing.
    optimizer : {"adagrad", "sgd"}
        Whether steps adapt to past gradients.
    label_bias : bool
        Whether each label learns a constant to add to its score.
    language : str, optional
        Stem words with this Snowball stemmer, such as "english" or "de".
    min_count : int
        Ignore features that occur in fewer documents.
    weighting : {"auto", "tfidf", "none"}
        "auto" gives tf-idf to text and to counts, and leaves other weights alone. Documents are
        scaled to one length either way.
    workers : int, optional
        Threads for training and for tagging many documents. By default one for each core, up to 8.
    seed : int
        With ``workers=1``, a seed gives the same model, bit for bit, on one machine.
    callbacks : iterable of gensim.models.callbacks.CallbackAny2Vec
        This and the options below are for the training that the constructor does. The model
        does not keep them.
    cache_dir : path, optional
        The folder for the encoded corpus, in place of the system's temporary one.
    checkpoint : path, optional
        A file in which to save the training as it goes. The same call resumes from it after
        a kill. It is deleted when training ends.
    checkpoint_every : float
        The least number of seconds between two checkpoints.
    client : dask.distributed.Client, optional
        Train on this cluster. The documents must be a `read_corpus` of files that the workers
        can read, at least one for each.

    Attributes
    ----------
    lifecycle_events : list of dict, or None
        What has happened to the model. Set it to None to stop recording.
    """

    @spell_checked
    def __init__(
        self,
        documents: Any = None,
        *,
        tags: Any = None,
        corpus_file: Location | None = None,
        id2word: Mapping[int, str] | None = None,
        label_texts: Mapping[Label, str] | Location | Literal[False] | None = None,
        word_vectors: "KeyedVectors | None" = None,
        algorithm: str = Settings.algorithm,
        vector_size: int = Settings.vector_size,
        epochs: int | None = None,
        alpha: float | None = None,
        max_norm: float = Settings.max_norm,
        rank_weights: str | Iterable[float] = Settings.rank_weights,
        optimizer: str = Settings.optimizer,
        label_bias: bool = Settings.label_bias,
        language: str | None = None,
        min_count: int = Settings.min_count,
        weighting: str = Settings.weighting,
        workers: int | None = None,
        seed: int = Settings.seed,
        callbacks: Iterable[Any] = (),
        cache_dir: Location | None = None,
        checkpoint: Location | None = None,
        checkpoint_every: float = EVERY,
        client: "Client | None" = None,
    ) -> None:
        if id2word is not None and not hasattr(id2word, "items"):
            raise TypeError("id2word must be a Dictionary or another mapping from ids to words")
        settings = Settings(
            algorithm=algorithm,
            vector_size=vector_size,
            epochs=epochs,
            alpha=alpha,
            max_norm=max_norm,
            rank_weights=rank_weights,
            optimizer=optimizer,
            label_bias=label_bias,
            language=language,
            min_count=min_count,
            weighting=weighting,
            workers=workers,
            seed=seed,
        )
        self._reset(settings, None, [])
        self._given_words = id2word
        self._given_texts = names.read_label_texts(label_texts, settings.language)
        if word_vectors is not None:
            self._given_vectors = pretrained.checked_vectors(word_vectors)
        self.add_lifecycle_event("created", params=str(self))
        if documents is not None or corpus_file is not None or tags is not None:
            # Options that are not used are not passed: a subclass's methods may not take them.
            reads: dict[str, Any] = {"cache_dir": cache_dir, "client": client}
            saves: dict[str, Any] = {}
            if checkpoint is not None:
                opened(checkpoint, checkpoint_every)  # refuse a bad one before reading
                saves = {"checkpoint": checkpoint, "checkpoint_every": checkpoint_every}
            reads = {name: value for name, value in reads.items() if value is not None}
            self.build_vocab(documents, tags=tags, corpus_file=corpus_file, **reads)
            self.train(callbacks=callbacks, **saves)
        elif list(callbacks) or (cache_dir, checkpoint, client) != (None, None, None):
            raise TypeError(
                "the model does not keep callbacks, cache_dir, checkpoint or client; "
                "pass them to build_vocab() and train()"
            )

    @spell_checked
    def build_vocab(
        self,
        corpus_iterable: Any = None,
        corpus_file: Location | None = None,
        *,
        tags: Any = None,
        cache_dir: Location | None = None,
        client: "Client | None" = None,
        update: bool = False,
    ) -> None:
        """Learn the features and labels of a corpus, forgetting any earlier training.

        With `update`, they are added to a trained model's, and `train` then does an `update`.
        The encoded corpus waits on disk for the next call of `train`: in `cache_dir`, and with
        a `client` on the cluster's workers.
        """
        source = Source(corpus_iterable, corpus_file, tags, cache_dir, client)
        given = self._given_words, self._given_texts
        if update:
            self._grow(source, *given)
            return
        encoder, labels, texts, engine = source.scan(self._settings, *given)
        counts = engine.counts
        total = counts.documents + counts.untagged
        is_text = encoder.reads_text and isinstance(of_words(encoder), TextEncoder)
        recipe = recipe_for(
            self._settings, counts.shape(is_text=is_text, dense=dense_width(encoder))
        )
        state = State.initial(recipe, encoder.size, len(labels), self._settings.seed)
        learned = Learned(encoder, labels, counts.labels, total, recipe, state, texts)
        sizes = learned.n_features, len(labels)
        logger.info("read %d documents: %d features, %d labels", total, *sizes)
        if self._given_vectors is not None:
            height = len(state.feature_vectors)
            learned.start = pretrained.first_vectors(self._given_vectors, encoder, recipe, height)
            state.feature_vectors[:] = learned.start
        self._learned = learned
        self._waiting, self._views = (source, engine), {}
        self.add_lifecycle_event("build_vocab", msg=f"{total} documents give {self}")

    @spell_checked
    def train(
        self,
        corpus_iterable: Any = None,
        corpus_file: Location | None = None,
        total_examples: int | None = None,
        total_words: int | None = None,
        epochs: int | None = None,
        start_alpha: float | None = None,
        end_alpha: float | None = None,
        *,
        tags: Any = None,
        callbacks: Iterable[Any] = (),
        cache_dir: Location | None = None,
        checkpoint: Location | None = None,
        checkpoint_every: float = EVERY,
        client: "Client | None" = None,
    ) -> None:
        """Train on a corpus, or without one on the corpus that `build_vocab` has just read.

        Words and labels that `build_vocab` did not see are skipped. The model's settings do not
        change. `total_examples` and `total_words` are accepted as in Gensim, and not needed.
        The options from `callbacks` on are those of the constructor.
        """
        learned = self._built
        if learned.packed is not None:
            raise ValueError("a compressed model can only tag; train the model it was made from")
        if not learned.state.label_vectors.flags.writeable and not learned.pending:
            raise ValueError("a mapped model is read-only; load it without mmap to train it")
        chosen_for_user = epochs is None and self._settings.epochs is None
        may_stop_early = chosen_for_user and learned.recipe.algorithm == "pooled"
        usual, first = schedule(learned) if learned.pending else (self.epochs, self.alpha)
        epochs = usual if epochs is None else checked_epochs(epochs)
        first = first if start_alpha is None else checked_number("start_alpha", start_alpha, 0)
        last = 0 if end_alpha is None else checked_number("end_alpha", end_alpha, 0)
        callbacks = list(callbacks)
        saver = opened(checkpoint, checkpoint_every)
        source = Source(corpus_iterable, corpus_file, tags, cache_dir, client)
        if self._waiting is not None and source.repeats(self._waiting[0]):
            engine = self._waiting[1]
        else:
            engine = source.encode(self._settings, learned)
        if learned.pending and engine.counts.documents != learned.pending.new_documents:
            raise ValueError(
                f"build_vocab(update=True) read {learned.pending.new_documents} tagged documents, "
                f"and these are {engine.counts.documents}; give train just those new documents"
            )
        engine.workers = self.workers

        def notify(hook: str) -> None:
            self._views = {}
            for callback in callbacks:
                getattr(callback, hook)(self)

        started, self._in_training, safe = time.perf_counter(), engine, learned
        try:
            if learned.pending:  # on a copy, because half an update is worse than none
                self._learned = learned = growth.widened(learned, learned.encoder, learned.labels)
            notify("on_train_begin")
            (Update if learned.pending else Run)(
                learned,
                engine,
                epochs=epochs,
                may_stop_early=may_stop_early,
                alphas=(first, last),
                seed=self._settings.seed,
                min_count=self._settings.min_count,
                notify=notify,
                checkpoint=saver,
            ).fit()
            learned.descriptions = learned.describe_labels(engine)
            safe, learned.start, self._given_vectors = learned, None, None
        finally:
            self._learned, self._in_training, self._views = safe, None, {}
        self._waiting = None
        seconds = time.perf_counter() - started
        self.add_lifecycle_event(
            "train", msg=f"{engine.counts.documents} documents in {seconds:.1f} s"
        )
        notify("on_train_end")
        if saver is not None and saver is not checkpoint:
            saver.remove()

    @spell_checked
    def update(
        self,
        docs: Any = None,
        *,
        tags: Any = None,
        corpus_file: Location | None = None,
        id2word: Mapping[int, str] | None = None,
        label_texts: Mapping[Label, str] | Location | None = None,
        epochs: int | None = None,
        callbacks: Iterable[Any] = (),
        cache_dir: Location | None = None,
    ) -> None:
        """Learn from new documents, with their new words and labels. The old are not needed.

        Old ids stay, and the probabilities are fitted again. If it fails, the model is as it was.
        The options are the constructor's: `id2word` is the model's dictionary after it has grown,
        and `label_texts` names the new labels.
        """
        before, events = (self._editable(), self._waiting), copy(self.lifecycle_events)
        words, texts = self._given_words if id2word is None else id2word, self._given_texts
        given = names.read_label_texts(label_texts, self._settings.language) or {}
        try:
            self._grow(
                Source(docs, corpus_file, tags, cache_dir, None), words, (texts or {}) | given
            )
            self.train(epochs=epochs, callbacks=callbacks)
        except BaseException:
            (self._learned, self._waiting), self.lifecycle_events, self._views = before, events, {}
            raise
        self._given_words = words
        used = self._built.label_texts or {}
        if given and not any(used.get(key) == text for key, text in given.items()):
            logger.warning("label_texts is not used: it describes none of the new labels")

    def _grow(self, source: Source, id2word: Any, label_texts: Mapping[str, str] | None) -> None:
        old = self._editable()
        grown, engine = source.grow(self._settings, old, id2word, label_texts)
        if self._learned is not old:
            raise RuntimeError("the model was changed while its new documents were being read")
        self._learned, self._waiting, self._views = grown, (source, engine), {}

    def _editable(self) -> Learned:
        learned = self._trained
        if self._in_training is not None or not learned.finished:
            raise RuntimeError("the model's training has not finished; let it, or call train")
        if learned.pending:
            raise RuntimeError("build_vocab(update=True) has read documents; train on them first")
        if learned.packed is not None:
            raise ValueError("a compressed model can only tag; change the model it was made from")
        return learned

    def _edited(self, learned: Learned, event: str, count: int) -> None:
        self._learned, self._waiting, self._views = learned, None, {}
        self.add_lifecycle_event(event, labels=count)

    def compress(self) -> "Wsabie":
        """A copy that `save` writes as a much smaller file. It cannot be trained or edited.

        Its weights are rounded and the lightest are dropped, which changes the scores a little.
        """
        small = type(self).__new__(type(self))
        vars(small).update(vars(self))
        small._reset(self._settings, self._trained.compressed(), copy(self.lifecycle_events))
        small._given_words = self._given_words
        small.add_lifecycle_event("compress")
        return small

    @property
    def wv(self) -> "KeyedVectors":
        """Feature vectors, by word, or by id for a corpus of vectors without `id2word`.

        With a `language`, the words are stems.
        """
        if "wv" not in self._views:
            from wsabie_text.word2vec import keyed_vectors

            self._views["wv"] = keyed_vectors(*self._built.named_vectors())
        return self._views["wv"]

    @property
    def id2word(self) -> "Dictionary | None":
        """The words whose ids a bag of words must use; None for unnamed features."""
        if "id2word" not in self._views:
            words = self._given_words if self._learned is None else self._learned.encoder.words()
            self._views["id2word"] = None if words is None else similarity.dictionary(words)
        return self._views["id2word"]

    @property
    def corpus_count(self) -> int:
        """The number of documents that `build_vocab` read, with those of any updates."""
        return 0 if self._learned is None else self._learned.corpus_count

    @property
    def vector_size(self) -> int:
        """The dimensions of the space."""
        return self._settings.vector_size

    @property
    def epochs(self) -> Any:
        """The user's number of epochs, or else, after `build_vocab`, the most that will run."""
        return self._settings.epochs or (self._learned and self._learned.recipe.epochs)

    @epochs.setter
    def epochs(self, value: int | None) -> None:
        self._settings = replace(self._settings, epochs=value)

    @property
    def alpha(self) -> Any:
        """The first learning rate: the user's, or else, after `build_vocab`, the one chosen."""
        return self._settings.alpha or (self._learned and self._learned.recipe.alpha)

    @alpha.setter
    def alpha(self, value: float | None) -> None:
        self._settings = replace(self._settings, alpha=value)

    @property
    def _built(self) -> Learned:
        if self._learned is None:
            raise RuntimeError("the model has no vocabulary yet; call build_vocab, then train")
        return self._learned

    @property
    def _trained(self) -> Learned:
        learned = self._built
        if not learned.state.epochs_done and self._in_training is None:
            raise RuntimeError("the model is not trained yet; call train")
        return learned

    @property
    def _labels(self) -> Labels:
        return self._built.labels

    @property
    def _encoder(self) -> Any:
        return self._built.encoder

    @property
    def _similarity_vectors(self) -> np.ndarray:
        learned, engine = self._built, self._in_training
        if engine is None:
            described = learned.descriptions
            return learned.state.label_vectors if described is None else described.vectors
        # They take a pass over the corpus, so during training they are made only on request.
        if "described" not in self._views:
            self._views["described"] = learned.describe_labels(engine).vectors
        return self._views["described"]

    def _variant(self, **changes: Any) -> "Wsabie":
        """An untrained model with a changed recipe, on the corpus that `build_vocab` has read."""
        learned, variant = copy(self._built), type(self).__new__(type(self))
        learned.recipe = replace(learned.recipe, **changes)
        learned.state = learned.new_state(self._settings.seed)
        vars(variant).update(vars(self), _learned=learned, _views={})
        variant.lifecycle_events = copy(self.lifecycle_events)
        return variant

    def _summary(self) -> dict[str, Any]:
        """What `wsabie info` shows."""
        learned = self._built
        return {
            "documents": learned.corpus_count,
            "labels": len(learned.labels) - len(learned.labels.retired),
            "features": learned.n_features,
            "input": described_input(learned.encoder),
            **asdict(self._settings),
            "epochs": learned.state.epochs_done,
            "alpha": self.alpha,
            "weighting": "none" if learned.encoder.idf is None else "tfidf",
            "threshold": learned.calibration.threshold,
            "compressed": learned.packed is not None,
        }

    def __repr__(self) -> str:
        facts = f"{self._settings.algorithm}, vector_size={self.vector_size}"
        if self._learned is not None:
            facts += f", {self._learned.n_features} features, {self._summary()['labels']} labels"
        return f"Wsabie<{facts}>"
