"""What every format shares: the document, the options, the errors and the parser's interface."""

from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any, NamedTuple


class CorpusError(ValueError):
    """A corpus cannot be read. The message names the file, the line and the cause."""


class RowError(ValueError):
    """One row is bad, and the next may be fine. `Corpus` adds the file and the line."""


class FileError(ValueError):
    """A file cannot be read any further. `Corpus` adds its name."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


class Document(tuple):
    """The pair ``(words, tags)``, which also has an `id`.

    Attributes
    ----------
    words : str or list of (int, float)
        Raw text, or a sparse vector.
    tags : list of str or int
        Without repeats; empty if the document has none.
    id : str or int
        The id that the file gives, or else the line number, counted from 1.
    """

    id: Any
    words = property(itemgetter(0))
    tags = property(itemgetter(1))

    def __new__(cls, words: Any, tags: list, id: Any = None) -> "Document":
        document = tuple.__new__(cls, (words, tags))
        document.id = id
        return document

    def __reduce__(self) -> tuple:
        return Document, (*self, self.id)

    def __repr__(self) -> str:
        return f"Document(words={self.words!r}, tags={self.tags!r}, id={self.id!r})"


class Options(NamedTuple):
    """The arguments of `read_corpus` that formats look at."""

    label_prefix: str
    text_column: str | None
    tags_column: str | None


class Format:
    """A parser for one pass over one file.

    Finding the rows is kept apart from parsing them, so that a bad row does not end the pass.
    """

    def __init__(self, options: Options) -> None:
        self.options = options

    @staticmethod
    def matches(sample: list[str], options: Options) -> bool:
        """Say whether a file's first lines (some, and none blank) are in this format."""
        return True

    def rows(self, lines: Iterable[str]) -> Iterator[tuple[int, Any]]:
        """Yield each row with the number of its first line. May raise `FileError`."""
        return enumerate(lines, 1)

    def parse(self, row: Any, number: int) -> Document:
        """Turn a row into a document, or raise `RowError`."""
        raise NotImplementedError
