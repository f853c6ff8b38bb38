"""The labels of a model: their ids, their concepts and their former names."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate, chain, repeat
from typing import Any

import numpy as np

from wsabie_text._runtime.renamed import Renamed
from wsabie_text._runtime.spelling import did_you_mean
from wsabie_text.formats.concept import Concept, Vocabulary
from wsabie_text.labels.keys import INTEGER, Aliases, Label, checked_label, own_words, savable
from wsabie_text.labels.names import aliases_of


class Labels(Renamed):
    """The model's labels in the order of their ids. Ids only grow.

    Attributes
    ----------
    former : dict
        For each label that is no longer in use, its successor or None. If it is still among the
        `keys`, that row is retired.
    vocabulary : dict or None
        The concepts of the labels that the user has named. None if names are not evidence.
    """

    vocabulary: Vocabulary | None = None

    def __init__(
        self,
        keys: Iterable[Label] = (),
        former: Aliases | None = None,
        vocabulary: Vocabulary | None = None,
    ) -> None:
        self.former, self.vocabulary = dict(former or {}), vocabulary
        self.keys: list[Label] = list(keys)
        self.ids: dict[Label, int] = {key: i for i, key in enumerate(self.keys)}

    def __len__(self) -> int:
        return len(self.keys)

    def __contains__(self, label: object) -> bool:
        return label in self.ids and label not in self.former

    @property
    def retired(self) -> set[int]:
        return {self.ids[name] for name in self.former if name in self.ids}

    def copy(self) -> "Labels":
        return Labels(self.keys, self.former, self.vocabulary)

    def concept(self, label: Label) -> Concept:
        concept = (self.vocabulary or {}).get(str(label)) or Concept(str(label))
        return replace(concept, retired=True) if label in self.former else concept

    def name_if_opaque(self, label: Label) -> str:
        """The name, where the label itself would tell a reader nothing."""
        return "" if own_words(label) else self.concept(label).name

    def texts(self, first: int = 0) -> list[str]:
        """For each label from the `first` on, its own words and all its names."""
        pairs = ((own_words(key), "\n".join(self.concept(key).names)) for key in self.keys[first:])
        return [". ".join(dict.fromkeys(filter(None, pair))) for pair in pairs]

    def aliases(self, more: Vocabulary | None = None) -> Aliases:
        """What else a tag may call each label, also by `more` names; None for a retired one."""
        now: Any = self.former
        found = aliases_of((more or {}) | (self.vocabulary or {}), [*self.keys, *now])
        return {name: now.get(key, key) for name, key in found.items() if name not in self} | now

    def add(self, tag_lists: Iterable[list[Label]]) -> tuple[np.ndarray, np.ndarray]:
        """Give ids to the new labels, and `encode` the lists."""
        lists = list(tag_lists)
        indptr, ids = self._look_up(lists)
        if len(new := np.flatnonzero(ids < 0)):
            tags = list(chain.from_iterable(lists))
            for place in new.tolist():
                ids[place] = number = self.ids.setdefault(tags[place], len(self.keys))
                if number == len(self.keys):
                    self.keys.append(savable(tags[place]))
        return indptr, ids

    def encode(self, tag_lists: Iterable[list[Label]]) -> tuple[np.ndarray, np.ndarray]:
        """Row offsets and ids of the known labels in each list."""
        indptr, ids = self._look_up(list(tag_lists))
        return indptr - np.searchsorted(np.flatnonzero(ids < 0), indptr), ids[ids >= 0]

    def _look_up(self, lists: list[list[Label]]) -> tuple[np.ndarray, np.ndarray]:
        indptr = np.array([0, *accumulate(map(len, lists))], np.int64)
        found = map(self.ids.get, chain.from_iterable(lists), repeat(-1))
        return indptr, np.fromiter(found, np.int32, indptr[-1])

    def spelt(self, text: str) -> Label:
        """The label that an argument or a request means. Between 7 and "7", the string wins."""
        if text not in self.ids and text not in self.former and INTEGER.fullmatch(text):
            number = int(text)
            return number if number in self.ids or number in self.former else text
        return text

    def meant_by(self, text: str) -> Label:
        """As `spelt`. And as in a corpus, a vocabulary's name stands for its URI."""
        if (label := self.spelt(text)) in self.ids or label in self.former:
            return label
        meant = self.aliases().get(text)
        return label if meant is None else meant

    def id_of(self, label: Any) -> int:
        label = checked_label(label)
        if label in self:
            return self.ids[label]
        if label in self.former:
            now = self.former[label]
            raise KeyError(
                f"the label {label!r} is " + ("retired" if now is None else f"now {now!r}")
            )
        hint = did_you_mean(label, filter(self.__contains__, self.keys))
        raise KeyError(f"the model has no label {label!r}{hint}")

    def ids_of(self, labels: Any, *, or_former: bool = False) -> list[int]:
        """With `or_former`, an old name stands for its successor, and a retired one for nothing."""
        if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
            raise TypeError(f"expected a list of labels, not {labels!r:.60}; put it in a list")
        if or_former:
            now = (self.former.get(label, label) for label in map(checked_label, labels))
            labels = (label for label in now if label is not None)
        return list(dict.fromkeys(map(self.id_of, labels)))

    def allowed(self, only: Any, exclude: Any) -> np.ndarray | None:
        """The sorted ids that the options of these names leave; None if they are not given."""
        if only is None and exclude is None:
            return None
        kept = np.full(len(self), only is None)
        kept[self.ids_of(() if only is None else only, or_former=True)] = True
        excluded = self.ids_of(() if exclude is None else exclude, or_former=True)
        kept[[*excluded, *self.retired]] = False
        return np.flatnonzero(kept)
