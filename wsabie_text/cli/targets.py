"""Checks that writing a result will work, and will destroy nothing that was not meant."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from wsabie_text._runtime.streams import check_writable, local_path, source_name
from wsabie_text.formats.corpus import read_corpus, with_options
from wsabie_text.formats.detection import open_parser
from wsabie_text.formats.document import SAMPLE_ROWS, Document, FileError, Format, Options, RowError
from wsabie_text.formats.documents import kinds
from wsabie_text.formats.keeping import kept_table
from wsabie_text.formats.plain import PlainLines

_DATA_NAME = re.compile(
    r"\.(txt|[ct]sv|jsonl?|ndjson|xlsx|parquet|md|html?|pdf|docx)(\.\w+)?$", re.IGNORECASE
)
_FIRST_COLUMNS = ["id", "tag_1", "score_1"], ["id", "tag", "problem"]  # of `tag` and `audit`


def same_file(source: str, target: str) -> bool:
    with suppress(OSError):  # a URL, or a file that does not exist yet
        read = os.fstat(0) if source == "-" else os.stat(local_path(source) or source)
        return os.path.samestat(read, os.stat(local_path(target) or target))
    return source == target


def check_apart(target: str, option: str, sources: Iterable[str | None], role: str) -> None:
    """Refuse to write over one of a command's own inputs."""
    if any(source is not None and same_file(source, target) for source in sources):
        raise ValueError(f"{source_name(target)} is {role}; give {option} another path")


def check_target(target: str, option: str, *, for_model: bool) -> None:
    """With the result's name forgotten, as in `-o *.txt`, the option takes one of the inputs."""
    from wsabie_text.persistence.container import is_model

    check_writable(target)
    path = local_path(target)
    if path is None or not os.path.isfile(path) or not os.path.getsize(path):
        return
    if is_model(path):
        held = None if for_model else "a model"
    elif _has_tags(path):
        held = "tagged documents"
    else:
        held = "data, not a model" if for_model and _DATA_NAME.search(path) else None
    if held:
        raise ValueError(
            f"{source_name(target)} holds {held}; give {option} another path, or delete it first"
        )


def check_result(target: str, option: str = "--output", *, keeps_columns: bool = False) -> None:
    """`check_target` for a table, which may replace an earlier one of its kind, but no input."""
    path = local_path(target)
    if path is None or not os.path.isfile(path) or _is_result(path, keeps_columns):
        check_writable(target)
    else:
        check_target(target, option, for_model=False)
        if _has_texts(path):
            raise ValueError(
                f"{source_name(target)} holds documents; "
                f"give {option} another path, or delete it first"
            )


def _is_result(path: str, keeps_columns: bool) -> bool:
    with suppress(OSError, ValueError):
        columns = kept_table(with_options(read_corpus(path), for_tagging=True)).columns
        if "suggested_scores" in columns:  # it may be the user's only copy of the other columns
            return keeps_columns
        return columns[:3] in _FIRST_COLUMNS
    return False


def _has_tags(path: str) -> bool:
    return any(document.tags for _, document in _first(path, Options(needs_labels=True)))


def _has_texts(path: str) -> bool:
    """Plain lines do not count, since anything can be read as those."""
    if kinds.by_name(path) not in (None, kinds.read_text):  # even a scan, which has no text
        return bool(os.path.getsize(path))
    found = _first(path, Options(for_tagging=True))
    return any(document.words for parser, document in found if type(parser) is not PlainLines)


def _first(path: str, options: Options) -> Iterator[tuple[Format, Document]]:
    unreadable = suppress(FileError, OSError, ValueError)
    with unreadable, open_parser(path, options, lambda _: None) as parser:
        for number, row in islice(parser.rows(), SAMPLE_ROWS):
            with suppress(RowError):
                yield parser, parser.parse(row, number)
