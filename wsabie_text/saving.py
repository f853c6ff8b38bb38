"""What a `Wsabie` consists of, and how that is saved, loaded and pickled."""

import json
import logging
import platform
import sys
from collections.abc import Mapping
from dataclasses import asdict
from datetime import datetime
from functools import cache
from typing import IO, Any, TypeVar

import numpy as np

from wsabie_text import __version__, storage
from wsabie_text.features.encoder import kind_of
from wsabie_text.sources import Source
from wsabie_text.streams import Location, source_name
from wsabie_text.training import schema, soundness
from wsabie_text.training.engine import Engine
from wsabie_text.training.learned import Learned
from wsabie_text.training.settings import Settings

logger = logging.getLogger(__name__)

Model = TypeVar("Model", bound="Saving")

_OWN = {
    "_settings", "_learned", "_given_words", "_given_texts", "_waiting", "_in_training", "_views",
    "lifecycle_events",
}  # fmt: skip


@cache
def _versions() -> dict[str, str]:
    from importlib.metadata import version

    return {
        "gensim": version("gensim"),
        "wsabie_text": __version__,
        "python": sys.version,
        "platform": platform.platform(),
    }


class Saving:
    """The attributes of `Wsabie`, and the methods that write and read them."""

    _given_texts: dict[str, str] | None

    def _reset(
        self, settings: Settings, learned: Learned | None, events: list[dict[str, Any]] | None
    ) -> None:
        self._settings, self._learned, self.lifecycle_events = settings, learned, events
        self._given_words: Mapping[int, str] | None = None
        self._given_vectors: Any = None
        self._waiting: tuple[Source, Engine] | None = None  # from build_vocab
        self._in_training: Engine | None = None
        self._views: dict[str, Any] = {}  # what is derived from the weights, until they change

    def add_lifecycle_event(
        self, event_name: str, log_level: int = logging.DEBUG, **event: Any
    ) -> None:
        """Record an event in `lifecycle_events`. Values that JSON lacks are saved as text."""
        event |= {
            "event": event_name,
            "datetime": datetime.now().isoformat(),
            **_versions(),
        }
        logger.log(log_level, "Wsabie lifecycle event %s", event)
        if self.lifecycle_events is not None:
            self.lifecycle_events.append(event)

    def save(
        self,
        fname_or_handle: Location | IO[bytes],
        separately: Any = None,
        sep_limit: Any = None,
        ignore: Any = None,
        pickle_protocol: Any = None,
    ) -> None:
        """Write the model as one file, to a path, a smart_open URL or a binary handle.

        A path is replaced atomically. The other arguments are Gensim's, and have no effect.
        """
        if self._given_vectors is not None and self._learned is None:
            logger.warning("word_vectors are not saved until build_vocab has chosen the words")
        storage.write_model(fname_or_handle, *self._dump())
        logger.info("saved %s", source_name(fname_or_handle))

    @classmethod
    def load(cls: type[Model], fname: Location | IO[bytes], mmap: str | None = None) -> Model:
        """Read a model from a path, a smart_open URL or a binary handle.

        With ``mmap="r"`` the weights stay in the file, shared between processes and read-only,
        and their checksums are not compared. A bad file raises a ValueError with the cause.
        """
        if mmap not in (None, "r"):
            raise ValueError(f"mmap must be None or 'r', not {mmap!r}")
        return cls._from_contents(fname, *storage.read_model(fname, mmap=mmap == "r"))

    @classmethod
    def _from_contents(cls: type[Model], fname: Any, *contents: Any) -> Model:
        if "neural" in contents[0]:
            raise storage.ModelFileError(
                f"{source_name(fname)}: this model has a neural encoder; "
                "open it with wsabie_text.neural.NeuralTagger.load"
            )
        if "checkpoint" in contents[0]:
            raise storage.ModelFileError(
                f"{source_name(fname)}: this is the checkpoint of an unfinished training, "
                "not a model; run that training again to finish it"
            )
        model = cls.__new__(cls)
        with storage.interpreting(fname):
            schema.check_model(*contents)
            model._restore(*contents)
            if model._learned is not None:
                soundness.check_contents(model._learned)
        logger.info("loaded %s", source_name(fname))
        return model

    def __getstate__(self) -> tuple[Any, dict[str, Any]]:
        # Unlike a model file, a pickle keeps the attributes that a user or subclass has added.
        return self._dump(), {name: value for name, value in vars(self).items() if name not in _OWN}

    def __setstate__(self, state: tuple[Any, dict[str, Any]]) -> None:
        self._restore(*state[0])
        vars(self).update(state[1])

    def _dump(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        learned, arrays = (None, {}) if self._learned is None else self._learned.dump()
        given = self._given_words if self._learned is None else None
        meta = {
            "settings": asdict(self._settings),
            "learned": learned,
            "id2word": None if given is None else [(int(i), str(w)) for i, w in given.items()],
            # A whole vocabulary can be far larger than the part that the labels use.
            "label_texts": self._given_texts if self._learned is None else self._given_texts and {},
            "lifecycle_events": json.loads(json.dumps(self.lifecycle_events, default=str)),
        }
        return meta, arrays

    def _restore(self, meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        learned = None if meta["learned"] is None else Learned.restore(meta["learned"], arrays)
        self._reset(Settings(**meta["settings"]), learned, meta["lifecycle_events"])
        described = learned and learned.label_texts
        if learned and described:  # a label that was only added must not be asked of a new corpus
            counts = zip(learned.labels.names, learned.label_counts.tolist(), strict=True)
            described = {
                k: described[k] for name, n in counts if n and (k := str(name)) in described
            }
        self._given_texts = described or meta["label_texts"]
        if meta["id2word"] is not None:
            self._given_words = dict(meta["id2word"])
        elif learned is not None and kind_of(learned.encoder) == "vectors":
            self._given_words = learned.encoder.words()
