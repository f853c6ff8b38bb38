"""The decisions on one model's documents, as a log in SQLite to which rows are only added."""

import hashlib
import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple

from wsabie_text.labels.keys import Label

FORMAT_VERSION = 1
_APPLICATION = int.from_bytes(b"wsab", "big")
_PATIENCE = 30  # seconds to wait for another process's transaction

_SCHEMA = f"""
CREATE TABLE log (
    number INTEGER PRIMARY KEY,
    time TEXT NOT NULL,
    action TEXT NOT NULL CHECK (action IN ('decide', 'skip', 'undo')),
    key TEXT NOT NULL,
    task TEXT NOT NULL,
    undoes INTEGER UNIQUE REFERENCES log,
    decision TEXT
);
CREATE INDEX by_key ON log (key);
CREATE VIEW standing AS SELECT * FROM log AS own
    WHERE action != 'undo' AND NOT EXISTS (SELECT 1 FROM log WHERE undoes = own.number);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT_VERSION}
"""
# The last decision on each text, as things stood at row :now.
_IN_FORCE = """
SELECT max(number), decision FROM log AS own
WHERE action = 'decide' AND number <= :now
    AND key IN (SELECT key FROM log WHERE number > :since AND number <= :until)
    AND NOT EXISTS (SELECT 1 FROM log WHERE undoes = own.number AND number <= :now)
GROUP BY key ORDER BY 1
"""


class Decision(NamedTuple):
    """It is about a text, wherever that stands, and replaces any earlier one on the same text."""

    text: str
    tags: Sequence[Label] = ()
    rejected: Sequence[Label] = ()
    id: Any = None
    suggested: Sequence[Label] = ()  # what the user was offered, best first


class ConflictError(ValueError):
    """Another tab or process was first. Nothing was recorded."""


def key_of(text: str) -> str:
    return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=16).hexdigest()


def folder_of(model_path: str) -> Path:
    return Path(f"{model_path}.review").absolute()


class Store:
    """For any number of threads and processes. What a call has recorded is on the disk.

    A failure of the database is an OSError, or a ValueError if the file is no such store.
    """

    def __init__(self, model_path: str) -> None:
        self.path, self._lock = folder_of(model_path) / "decisions.sqlite", threading.RLock()
        self.path.parent.mkdir(exist_ok=True)
        with self._explaining():
            self._db = sqlite3.connect(
                self.path, _PATIENCE, isolation_level=None, check_same_thread=False
            )
        try:
            self._rows("PRAGMA synchronous = EXTRA")
            with self._writing():
                self._prepare()
        except BaseException:
            self.close()
            raise

    def _prepare(self) -> None:
        if not self._rows("SELECT 1 FROM sqlite_master"):
            for statement in _SCHEMA.split(";\n"):
                self._rows(statement)
        if self._rows("PRAGMA application_id") != [(_APPLICATION,)]:
            raise ValueError(f"{self.path} is another program's database; move it away")
        if (version := self._rows("PRAGMA user_version")[0][0]) > FORMAT_VERSION:
            raise ValueError(
                f"{self.path} has format {version}, and this release reads up to "
                f"{FORMAT_VERSION}; upgrade wsabie_text"
            )

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def record(self, decisions: Iterable[Decision]) -> None:
        """All or none. One that repeats the decision in force on its text changes nothing."""
        with self._writing():
            for decision in decisions:
                if not _same(self.decision_on(decision.text), decision):
                    self._add("decide", key_of(decision.text), "", decision)

    def decide(self, decision: Decision, task: str = "") -> int:
        """Record the first decision on a text, and return its number.

        Sending it again, as after a lost reply, gives the same number. A `task`, such as working
        through an audit, does not count the decisions that were made outside it.
        """
        with self._writing():
            if (first := self._decided(key := key_of(decision.text), task)) is None:
                return self._add("decide", key, task, decision)
            if not _same(first[1], decision):
                raise ConflictError("this document was decided elsewhere, and that decision stays")
            return first[0]

    def skip(self, text: str, task: str = "") -> int:
        with self._writing():
            return self._add("skip", key_of(text), task)

    def undo(self, number: int) -> tuple[str, Decision | None]:
        """Take back a decision or a skip. Returns its text's key, and the decision."""
        with self._writing():
            found = self._rows("SELECT key, task, decision FROM standing WHERE number = ?", number)
            if not found:
                raise ConflictError("that step has been undone already")
            ((key, task, decision),) = found
            self._add("undo", key, task, undoes=number)
        return key, decision and _parsed(decision)

    def latest(self) -> int:
        """The number of the last row. It grows with every change."""
        return self._rows("SELECT coalesce(max(number), 0) FROM log")[0][0]

    def time_of(self, number: int) -> str | None:
        """With its number, this tells a row from those of any other store."""
        found = self._rows("SELECT time FROM log WHERE number = ?", number)
        return found[0][0] if found else None

    def decision_on(self, text: str) -> Decision | None:
        found = self._decided(key_of(text), "")
        return found[1] if found else None

    def changes(self, since: int, until: int) -> tuple[list[Decision], list[Decision]]:
        """The decisions that came into force between two rows, and those that went out of it."""
        with self._lock, self._explaining():
            old, new = [
                dict(self._db.execute(_IN_FORCE, {"since": since, "until": until, "now": now}))
                for now in (since, until)
            ]
        came = [_parsed(text) for number, text in new.items() if number not in old]
        return came, [_parsed(text) for number, text in old.items() if number not in new]

    def states(self, task: str, since: int, until: int) -> dict[str, tuple[str, int] | None]:
        """For the texts that changed between two rows, by key: the standing action and its row."""
        changed = "SELECT key FROM log WHERE ?1 IN ('', task) AND number > ?2 AND number <= ?3"
        standing = (
            f"SELECT key, action, number FROM standing WHERE ?1 IN ('', task) "
            f"AND key IN ({changed}) ORDER BY action = 'decide', number"
        )
        found = dict.fromkeys(key for (key,) in self._rows(changed, task, since, until))
        return found | {key: (a, n) for key, a, n in self._rows(standing, task, since, until)}

    def recent(self, task: str, count: int) -> list[Decision]:
        query = (
            "SELECT decision FROM standing WHERE action = 'decide' AND task = ? "
            "ORDER BY number DESC LIMIT ?"
        )
        return [_parsed(text) for (text,) in self._rows(query, task, count)]

    def _decided(self, key: str, task: str) -> tuple[int, Decision] | None:
        query = (
            "SELECT number, decision FROM standing WHERE action = 'decide' AND key = ? "
            "AND ? IN ('', task) ORDER BY number DESC LIMIT 1"
        )
        return next(((n, _parsed(text)) for n, text in self._rows(query, key, task)), None)

    def _add(
        self,
        action: str,
        key: str,
        task: str,
        decision: Decision | None = None,
        undoes: int | None = None,
    ) -> int:
        # As ASCII, since a text may hold a lone surrogate.
        content = decision and json.dumps(decision._asdict(), default=str)
        row = datetime.now(timezone.utc).isoformat(), action, key, task, undoes, content
        self._rows("INSERT INTO log VALUES (NULL, ?, ?, ?, ?, ?, ?)", *row)
        return self.latest()

    def _rows(self, query: str, *values: Any) -> list[Any]:
        with self._lock, self._explaining():
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._lock, self._explaining(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise OSError(f"{self.path}: {error}") from error
        except sqlite3.DatabaseError as error:
            raise ValueError(f"{self.path}: {error}; restore it from a copy") from error


def _parsed(text: str) -> Decision:
    return Decision(**json.loads(text))


def _same(old: Decision | None, new: Decision) -> bool:
    return old is not None and ({*old.tags}, {*old.rejected}) == ({*new.tags}, {*new.rejected})
