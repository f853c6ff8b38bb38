"""Which document comes next."""

import time
from collections.abc import Iterator
from itertools import chain

from wsabie_text.review.documents import Item
from wsabie_text.review.store import Store

_LEASE = 600  # seconds for which a document that one tab shows is kept from the others


class Worklist:
    """It follows the store, so other processes' steps count too. For one thread at a time."""

    def __init__(self, items: dict[str, Item], store: Store, task: str) -> None:
        self._items, self._store, self._task, self._read = items, store, task, 0
        keys = items if task else sorted(items, key=lambda key: bool(items[key].tags))
        self._open = dict.fromkeys(keys)
        self._skipped: dict[str, int] = {}  # the rows of their last skips
        self._shown: dict[str, tuple[str, float]] = {}  # by tab

    def counts(self) -> dict[str, int]:
        self._follow()
        total, skipped = len(self._items), len(self._skipped)
        return {"total": total, "decided": total - len(self._open) - skipped, "skipped": skipped}

    def next(self, tab: str, wanted: str | None = None) -> str | None:
        """The key of the document for a tab, which is `wanted` if that is still to be decided."""
        self._follow()
        now = time.monotonic()
        self._shown = {t: s for t, s in self._shown.items() if t != tab and now - s[1] < _LEASE}
        taken = {key for key, _ in self._shown.values()}
        if wanted not in self._open and wanted not in self._skipped:
            free = (key for key in self._in_order() if key not in taken)
            wanted = next(chain(free, self._in_order()), None)  # the other tab may be closed
        if wanted is not None:
            self._shown[tab] = wanted, now
        return wanted

    def is_skipped(self, key: str) -> bool:
        return key in self._skipped

    def _in_order(self) -> Iterator[str]:
        yield from self._open
        yield from sorted(self._skipped, key=self._skipped.__getitem__)

    def _follow(self) -> None:
        latest = self._store.latest()
        for key, state in self._store.states(self._task, self._read, latest).items():
            if key in self._items:
                self._skipped.pop(key, None)
                self._open.pop(key, None)
                if state is None:
                    self._open[key] = None
                elif state[0] == "skip":
                    self._skipped[key] = state[1]
        self._read = latest
