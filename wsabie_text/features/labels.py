"""Labels and their ids."""

import re
from collections.abc import Iterable, Mapping
from itertools import accumulate, chain, repeat
from typing import Any

import numpy as np

from wsabie_text.spelling import did_you_mean

Label = str | int
Aliases = Mapping[Label, Label | None]  # other names of labels; None for a tag to leave out

INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_HALVES = re.compile("[\ud800-\udbff][\udc00-\udfff]")


def checked_label(label: Any) -> Label:
    """The label as a plain string or integer."""
    if isinstance(label, str):
        if not label:
            raise ValueError("a label is the empty string; leave it out")
        return str.__str__(label) if type(label) is not str else label
    if isinstance(label, (int, np.integer)) and not isinstance(label, bool):
        return int(label)
    raise TypeError(f"a label must be a string or an integer, not {label!r:.60}")


def checked_tags(tags: Any) -> list[Label]:
    """One document's labels, each once."""
    if hasattr(tags, "dim") and hasattr(tags, "tolist"):  # a tensor: ids, one id, or 0.0s and 1.0s
        tags = tags.reshape(-1).tolist()
        if len(tags) > 1 and all(type(x) is float and x in (0, 1) for x in tags):
            return [label for label, mark in enumerate(tags) if mark]
    if type(tags) is not list:
        if isinstance(tags, (str, bytes)):
            several = isinstance(tags, str) and re.search("[,;|]", tags)
            raise TypeError(
                f"tags is the string {tags!r:.60}, which would be read as one label per character; "
                f"{'split it into a list of labels, or ' if several else ''}pass [{tags!r:.60}]"
            )
        if isinstance(tags, Mapping) or not isinstance(tags, Iterable):
            raise TypeError(
                f"tags must be a list of labels, not {tags!r:.60}; put a single label in a list too"
            )
        if isinstance(tags, (set, frozenset)):
            tags = sorted(tags, key=repr)  # a set's order differs from process to process
        tags = list(tags)
    labels = list(dict.fromkeys(map(checked_label, tags)))
    if len(tags) > 2 and set(labels) <= {0, 1}:
        raise ValueError(
            "tags looks like a row of an indicator matrix; list the labels themselves, "
            "or pass the whole matrix as an array through tags="
        )
    return labels


def _savable(label: Label) -> Label:
    # JSON would join the two, and the model would come back with another label, or one twice.
    if isinstance(label, str) and not label.isascii() and _HALVES.search(label):
        raise ValueError(
            f"the label {label!r:.60} has a character as two UTF-16 halves; join them with "
            "label.encode('utf-16', 'surrogatepass').decode('utf-16')"
        )
    return label


class Labels:
    """The model's labels in the order of their ids. Ids only grow.

    Attributes
    ----------
    former : dict
        For each name that is no longer in use, its successor or None. If it is still among the
        `names`, that row is retired.
    """

    def __init__(self, names: Iterable[Label] = (), former: Aliases | None = None) -> None:
        self.former = dict(former or {})
        self.names: list[Label] = list(names)
        self.ids: dict[Label, int] = {name: i for i, name in enumerate(self.names)}

    def __len__(self) -> int:
        return len(self.names)

    def __contains__(self, label: object) -> bool:
        return label in self.ids and label not in self.former

    @property
    def retired(self) -> set[int]:
        return {self.ids[name] for name in self.former if name in self.ids}

    def copy(self) -> "Labels":
        return Labels(self.names, self.former)

    def add(self, tag_lists: Iterable[list[Label]]) -> tuple[np.ndarray, np.ndarray]:
        """Give ids to the new labels, and `encode` the lists."""
        lists = list(tag_lists)
        indptr, ids = self._look_up(lists)
        if len(new := np.flatnonzero(ids < 0)):
            tags = list(chain.from_iterable(lists))
            for place in new.tolist():
                ids[place] = number = self.ids.setdefault(tags[place], len(self.names))
                if number == len(self.names):
                    self.names.append(_savable(tags[place]))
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

    def id_of(self, label: Any) -> int:
        label = checked_label(label)
        if label in self:
            return self.ids[label]
        if label in self.former:
            now = self.former[label]
            raise KeyError(
                f"the label {label!r} is " + ("retired" if now is None else f"now {now!r}")
            )
        hint = did_you_mean(label, filter(self.__contains__, self.names))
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
