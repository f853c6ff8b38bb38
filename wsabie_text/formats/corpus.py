"""`read_corpus`: files as one lazy, restartable stream of documents."""

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from copy import copy

from wsabie_text import streams
from wsabie_text.formats.decoding import read_lines
from wsabie_text.formats.detection import FORMAT_CLASSES, FORMATS, detect, refuse_binary
from wsabie_text.formats.document import CorpusError, Document, FileError, Options, RowError


def read_corpus(
    source: streams.Location | Iterable[streams.Location],
    *,
    format: str | None = None,
    label_prefix: str = "__label__",
    text_column: str | None = None,
    tags_column: str | None = None,
) -> "Corpus":
    """Read documents and their tags from files, lazily.

    Parameters
    ----------
    source : str, path, or a list of them
        Local paths, smart_open URLs, or ``"-"`` for standard input; compressed or not.
    format : {"jsonl", "fasttext", "xc", "lines"}, optional
        By default each file's format is detected from its first lines.
    label_prefix : str
        What starts a label in fastText lines.
    text_column, tags_column : str, optional
        The JSON fields to read. By default the usual names are looked for.

    Returns
    -------
    iterable of (words, tags)
        Each pair also has the attributes ``words``, ``tags`` and ``id``. Every pass reads the
        files anew, so standard input and pipes allow only one.

    Raises
    ------
    FileNotFoundError
        At once, if a local file is missing.
    ValueError
        During a pass, naming the file, the line and the cause.
    """
    if format is not None and format not in FORMATS:
        raise ValueError(f"unknown format {format!r}; choose one of {', '.join(FORMATS)}")
    if not isinstance(label_prefix, str) or label_prefix.split() != [label_prefix]:
        raise ValueError(f"label_prefix must be a string without spaces, not {label_prefix!r}")
    for option, column in (("text_column", text_column), ("tags_column", tags_column)):
        if not isinstance(column, str | None):
            raise TypeError(f"{option} must be the name of one field, not {column!r}")
    if isinstance(source, str | os.PathLike):
        source = [source]
    # An open file is iterable too, and its lines would be taken for file names.
    if hasattr(source, "read") or not isinstance(source, Iterable):
        raise TypeError(f"source must be a path, a URL, '-' or a list of them, not {source!r:.80}")
    if not (locations := list(source)):
        raise ValueError("the list of files is empty; give at least one")
    return Corpus(locations, format, Options(label_prefix, text_column, tags_column))


class Corpus:
    """The documents of some files, read anew on each pass. Made by `read_corpus`."""

    def __init__(
        self, sources: list[streams.Location], format: str | None, options: Options
    ) -> None:
        # Absolute, so that the corpus outlives a change of directory.
        self._locations = [_resolve(source) for source in sources]
        self._names = [streams.source_name(source) for source in sources]
        self._format = format
        self._options = options
        self._formats: list[str] = []  # of each file that a pass has reached
        self._used_up: set[str] = set()

    def __repr__(self) -> str:
        return f"<Corpus of {', '.join(self._names)}>"

    def _part(self, positions: list[int]) -> "Corpus":
        """The corpus of some of the files."""
        part = copy(self)
        part._locations = [self._locations[position] for position in positions]
        part._names, part._formats = [self._names[position] for position in positions], []
        return part

    def __iter__(self) -> Iterator[Document]:
        for position, name in enumerate(self._names):
            try:
                yield from self._read(position)
            except FileError as error:
                place = name if error.line is None else f"{name}, line {error.line}"
                raise CorpusError(f"{place}: {error}") from error.__cause__
            except streams.DamagedStreamError as error:
                raise CorpusError(f"{name}: {error}; copy the file again") from error

    def _read(self, position: int) -> Iterator[Document]:
        location = self._locations[position]
        if location in self._used_up:
            raise FileError(
                "this stream can be read only once, and it has been; "
                "save it to a file, or keep its documents in a list"
            )
        if is_one_shot(location):
            self._used_up.add(location)
        with streams.open_source(location) as reader:
            lines = read_lines(reader)
            if (format := self._format) is None:
                refuse_binary(reader)
                format, lines = detect(location, lines, self._options)
            self._formats[position : position + 1] = [format]
            parser = FORMAT_CLASSES[format](self._options)
            for number, row in parser.rows(lines):
                try:
                    document = parser.parse(row, number)
                except RowError as error:
                    raise FileError(str(error), number) from None
                yield document


def _resolve(source: streams.Location) -> str:
    if not streams.is_location(source):
        raise TypeError(f"a corpus file must be a path, a URL or '-', not {source!r:.80}")
    if (path := streams.local_path(source)) is None:
        return os.fspath(source)
    if os.path.isdir(path):
        raise CorpusError(f"{source}: this is a folder; name the corpus files in it")
    if not os.path.exists(path):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(source))
    return path


def is_one_shot(location: str) -> bool:
    if (path := streams.local_path(location)) is None:
        return location == "-"
    return not stat.S_ISREG(os.stat(path).st_mode)
