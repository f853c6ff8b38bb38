"""The methods that change a trained model's labels without documents."""

import logging
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from wsabie_text.features.labels import Label, checked_label
from wsabie_text.training import relabel
from wsabie_text.training.learned import Learned

logger = logging.getLogger(__name__)


class Editing:
    """Each method replaces the model's weights in one step, so other threads may go on tagging."""

    if TYPE_CHECKING:

        def _editable(self) -> Learned: ...
        def _edited(self, learned: Learned, event: str, count: int) -> None: ...

    def add_labels(self, descriptions: Mapping[Label, str]) -> None:
        """Make labels available at once, with no training documents.

        They are suggested by the words of their names and descriptions, until `update` gives
        them documents.

        Parameters
        ----------
        descriptions : mapping from label to str
            A description may be empty if the label itself is words.
        """
        learned = self._editable()
        if not isinstance(descriptions, Mapping):
            raise TypeError(
                'add_labels takes a mapping, such as {"sourdough": "bread with wild yeast"}'
            )
        if not learned.encoder.reads_text:
            raise TypeError("the model works on vectors, so it can learn a label only by update")
        new = {checked_label(label): text for label, text in descriptions.items()}
        spelt = _spellings(learned)
        for label, text in new.items():
            if not isinstance(text, str):
                raise TypeError(f"the description of {label!r} is {text!r:.60}, not a string")
            if str(label) in spelt:
                raise ValueError(f"the model has the label {label!r} already; leave it out")
        if new:
            self._edited(relabel.add(learned, new), "add_labels", len(new))

    def rename_labels(self, new_names: Mapping[Label, Label]) -> None:
        """Give labels other names. In later documents, an old name stands for the new one."""
        learned = self._editable()
        if not isinstance(new_names, Mapping):
            raise TypeError('rename_labels takes a mapping, such as {"old": "new"}')
        names = dict(
            zip(_known(learned, new_names), map(checked_label, new_names.values()), strict=True)
        )
        taken = _spellings(learned) - set(map(str, names))
        for new in names.values():
            if str(new) in taken:
                raise ValueError(f"two labels would be called {new!r}; merge them instead")
            taken.add(str(new))
            if new in learned.labels.former or (new in names and names[new] != new):
                logger.warning(
                    "%r was another label's name; in documents it now means this one", new
                )
        self._edited(relabel.rename(learned, names), "rename_labels", len(names))

    def merge_labels(self, labels: Iterable[Label], into: Label) -> None:
        """Make labels one, under the name `into`, which may be new, one of theirs, or another's.

        In later documents, their names stand for it.
        """
        learned, into = self._editable(), checked_label(into)
        sources = [label for label in _known(learned, labels) if label != into]
        if count := len(sources):
            if into not in learned.labels:
                if str(into) in _spellings(learned):
                    raise ValueError(f"the model has {into!r} as another type; pass it as that")
                learned = relabel.rename(learned, {sources.pop(0): into})
            merged = relabel.merge(learned, sources, into) if sources else learned
            self._edited(merged, "merge_labels", count)

    def retire_labels(self, labels: Iterable[Label]) -> None:
        """Stop suggesting these labels, and leave their tags out of later documents."""
        learned = self._editable()
        names = _known(learned, labels)
        self._edited(relabel.retire(learned, names), "retire_labels", len(names))


def _spellings(learned: Learned) -> set[str]:
    """Files and exports cannot tell 7 from "7", so no label may be added beside its twin."""
    return {str(name) for name in learned.labels.names if name in learned.labels}


def _known(learned: Learned, labels: Any) -> list[Label]:
    return [learned.labels.names[i] for i in learned.labels.ids_of(labels)]
