"""From the documents that a user passes to an engine: in this process, or on a cluster."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from wsabie_text.features import inputs
from wsabie_text.features.labels import Aliases
from wsabie_text.features.names import aliases_of
from wsabie_text.training import engine as local
from wsabie_text.training import growth, reading
from wsabie_text.training.cache import Folder
from wsabie_text.training.engine import Engine, LocalEngine, Scanned
from wsabie_text.training.learned import Learned
from wsabie_text.training.settings import Settings


@dataclass(frozen=True)
class Source:
    """The arguments of ``build_vocab`` and ``train`` that say what to read, and where."""

    documents: Any
    corpus_file: Any
    tags: Any
    folder: Folder
    client: Any

    def batches(self, aliases: Aliases) -> Iterable[inputs.Batch]:
        documents = inputs.training_source(self.documents, self.corpus_file)
        batches = inputs.tagged_batches(documents, self.tags, aliases)
        return batches if self.tags is not None else inputs.explaining_labels(documents, batches)

    def _files(self) -> Any:
        if self.tags is not None:
            raise TypeError("on a cluster the tags must be in the files; leave tags= out")
        return inputs.training_source(self.documents, self.corpus_file)

    def scan(
        self,
        settings: Settings,
        id2word: Mapping[int, str] | None,
        label_texts: Mapping[str, str] | None,
    ) -> Scanned:
        """Learn the features, the labels and their texts, and encode the documents."""
        if self.client is None:
            batches = self.batches(aliases_of(label_texts))
            scanned = local.scan(batches, settings, id2word, label_texts, self.folder)
        else:
            from wsabie_text.distributed.engine import scan

            scanned = scan(self.client, self._files(), settings, id2word, label_texts, self.folder)
        reading.check_counts(scanned[-1].counts)
        return scanned

    def grow(
        self,
        settings: Settings,
        learned: Learned,
        id2word: Mapping[int, str] | None,
        label_texts: Mapping[str, str] | None,
    ) -> tuple[Learned, Engine]:
        """A model with room for the documents' new features and labels, and the documents."""
        if self.client is not None:
            raise TypeError("an update runs in this process; leave client out")
        texts = dict(label_texts or {}) | (learned.label_texts or {})
        batches = self.batches(aliases_of(texts, learned.labels))
        return growth.scan(learned, batches, settings, id2word, label_texts, self.folder)

    def encode(self, settings: Settings, learned: Learned) -> Engine:
        """Encode the documents with the features and labels that a model has."""
        engine: Engine
        known = learned.encoder, learned.labels, self.folder
        aliases = learned.aliases
        if self.client is None:
            engine = LocalEngine(reading.encode(self.batches(aliases), *known), folder=self.folder)
        else:
            from wsabie_text.distributed.engine import encode

            engine = encode(self.client, self._files(), settings, aliases, *known)
        reading.check_counts(engine.counts)
        return engine

    def repeats(self, scanned: "Source") -> bool:
        """Whether this asks for the documents that were encoded from `scanned`, as they were."""
        used_up = isinstance(scanned.documents, Iterator) or isinstance(scanned.tags, Iterator)
        # What can be read again is, for it may have changed since.
        same = self.documents is scanned.documents and (
            used_up if self.tags is scanned.tags else self.tags is None
        )
        if self.corpus_file is not None or not (same or self.documents is self.tags is None):
            return False
        if self.client not in (None, scanned.client) or self.folder not in (None, scanned.folder):
            raise TypeError("build_vocab has read the corpus already; give it client and cache_dir")
        return True
