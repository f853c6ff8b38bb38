"""Checks that writing a result will work, and will destroy nothing that was not meant."""

import os
import re
from contextlib import suppress
from itertools import islice

from wsabie_text._runtime.streams import check_writable, local_path, source_name
from wsabie_text.formats.corpus import read_corpus, with_options
from wsabie_text.formats.detection import open_parser
from wsabie_text.formats.document import SAMPLE_ROWS, FileError, Options, RowError
from wsabie_text.formats.keeping import kept_table

_DATA_NAME = re.compile(
    r"\.(txt|[ct]sv|jsonl?|ndjson|xlsx|parquet|md|html?|pdf|docx)(\.\w+)?$", re.IGNORECASE
)
_FIRST_COLUMNS = ["id", "tag_1", "score_1"], ["id", "tag", "problem"]  # of `tag` and `audit`


def same_file(source: str, target: str) -> bool:
    with suppress(OSError):  # a URL, or a file that does not exist yet
        read = os.fstat(0) if source == "-" else os.stat(local_path(source) or source)
        return os.path.samestat(read, os.stat(local_path(target) or target))
    return source == target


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


def check_result(target: str) -> None:
    """`check_target` for a table, which may replace an earlier one although that has tags."""
    path = local_path(target)
    if path is not None and os.path.isfile(path) and _is_result(path):
        check_writable(target)
    else:
        check_target(target, "--output", for_model=False)


def _is_result(path: str) -> bool:
    with suppress(OSError, ValueError):
        columns = kept_table(with_options(read_corpus(path), for_tagging=True)).columns
        return "suggested_scores" in columns or columns[:3] in _FIRST_COLUMNS
    return False


def _has_tags(path: str) -> bool:
    unreadable = suppress(FileError, OSError, ValueError)
    with unreadable, open_parser(path, Options(needs_labels=True), lambda _: None) as parser:
        for number, row in islice(parser.rows(), SAMPLE_ROWS):
            with suppress(RowError):
                if parser.parse(row, number).tags:
                    return True
    return False
