"""Rows with named fields: which hold the text, the tags and the id, and what their values mean."""

import ast
import json
import logging
import re
from contextlib import suppress
from typing import Any, NamedTuple

from wsabie_text.formats.document import Document, Options, RowError

logger = logging.getLogger(__name__)

TEXT_PARTS = (
    *("title", "headline", "question", "abstract", "summary"),
    *("description", "body", "content", "sentence"),
)
TAG_NAMES = (
    *("tags", "labels", "subjects", "tag", "label"),
    *("categories", "category", "topics", "keywords"),
)
_ID_NAMES = ("id", "document_id")
_ANGLED = re.compile(r"(?:<[^<>]+>\s*)+")
_MAX_LAYOUTS = 1024


class _Columns(NamedTuple):
    text: list[str]
    tags: str | None
    id: str | None


class RecordParser:
    """Makes documents of the records of one file."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._layouts: dict[tuple[str, ...], _Columns] = {}
        self._tags_name: str | None = None
        self._warned = False

    def parse(self, record: dict[str, Any], number: int) -> Document:
        names = tuple(record)
        if (columns := self._layouts.get(names)) is None:
            columns = self._choose(names)
            if len(self._layouts) < _MAX_LAYOUTS:
                self._layouts[names] = columns
        text_names, tags_name, id_name = columns
        if len(text_names) > 1 or type(text := record[text_names[0]]) is not str:
            text = "\n".join(filter(None, (_text(record[name], name) for name in text_names)))
        tags = []
        if tags_name is not None:
            tags = _tags(value := record[tags_name], tags_name)
            if type(value) is str and not self._warned and tags == [value.strip()]:
                self._warn_of_spaces(tags[0], tags_name, number)
        given = None if id_name is None else record[id_name]
        return Document(
            text, tags, given if type(given) is str or not _is_missing(given) else number
        )

    def _warn_of_spaces(self, label: str, name: str, number: int) -> None:
        """Labels with spaces are too common to refuse, but a plural field may hold a list."""
        if " " in label and name.lower().endswith("s"):
            self._warned = True
            logger.warning(
                "line %d: %r is the string %r, which is read as one label; "
                "if it is several, write them as a list",
                *(number, name, label[:60]),
            )

    def _choose(self, names: tuple[str, ...]) -> _Columns:
        folded = {name.strip().lower(): name for name in names}

        def find(*wanted: str) -> list[str]:
            found = (name if name in names else folded.get(name.lower()) for name in wanted)
            return [name for name in found if name is not None]

        def missing(what: str, option: str) -> RowError:
            fields = ", ".join(map(repr, names[:20])) or "none"
            return RowError(f"there is no {what} (the fields are {fields}); name it with {option}")

        text_column, tags_column = self._options.text_column, self._options.tags_column
        if tags_column is not None:
            tags = find(tags_column)
            # Later records may leave out an empty field, but a misspelt name must not pass.
            if not tags and not self._layouts:
                raise missing(f"field {tags_column!r}", "tags_column")
        elif self._tags_name is None:
            tags = [name for name in find(*TAG_NAMES) if name not in find(text_column or "")]
            self._tags_name = tags[0].strip() if tags else None
        elif not (tags := find(self._tags_name)) and (other := find(*TAG_NAMES)):
            raise RowError(
                f"earlier rows have their tags in {self._tags_name!r}, but this one has only "
                f"{other[0]!r}; use one name, or choose with tags_column"
            )
        if text_column is not None:
            if not (text := find(text_column)):
                raise missing(f"field {text_column!r}", "text_column")
        elif not (text := find("text") or [n for n in find(*TEXT_PARTS) if n not in tags]):
            raise missing("text field", "text_column")
        return _Columns(text, next(iter(tags), None), next(iter(find(*_ID_NAMES)), None))


def _is_missing(value: Any) -> bool:
    # Data frames have NaN, the one value unequal to itself, in their gaps.
    return value is None or value != value


def _text(value: Any, name: str) -> str:
    if _is_missing(value):
        return ""
    if type(value) in (str, int, float):  # a title such as 1984 comes out of pandas as a number
        return str(value)
    if type(value) is list and all(type(part) is str for part in value):
        return " ".join(value)
    raise RowError(f"{name!r} is {value!r:.60}, not text; name the text field with text_column")


def _tags(value: Any, name: str) -> list:
    if type(value) is str:
        value = _split(value.strip(), name)
    elif type(value) is not list:
        value = [value]
    distinct: dict[Any, None] = {}
    for item in value:
        distinct[item.strip() if type(item) is str else _label(item, name)] = None
    if len(value) > 2 and len(distinct) <= 2 and distinct.keys() <= {0, 1}:
        raise RowError(
            f"{name!r} looks like a vector of 0s and 1s; list the labels that apply instead"
        )
    distinct.pop("", None)
    return list(distinct)


def _label(item: Any, name: str) -> str | int:
    """Read one label; an empty string stands for none."""
    if type(item) is int:
        return item
    if type(item) is float and item.is_integer():  # pandas, in a column that has gaps
        return int(item)
    if _is_missing(item):
        return ""
    if type(item) is dict and type(label := item.get("uri") or item.get("label")) is str:
        return label.strip()
    raise RowError(
        f"{name!r} holds {item!r:.60}; a label must be a string, an integer, "
        "or an object with a 'uri' or 'label'"
    )


def _split(text: str, name: str) -> list:
    """Read a string that is one label, or a list in a notation that cannot be one label."""
    if _ANGLED.fullmatch(text):
        return re.findall(r"<([^<>]+)>", text)
    if len(text) > 1 and text[0] == text[-1] == "|":  # Stack Exchange dumps since 2024
        return text.split("|")
    bracketed = text.startswith("[") and text.endswith("]")
    # NumPy prints ['a' 'b'], which Python would read as the one string 'ab'.
    if bracketed and not re.search(r"""['"]\s+['"]""", text):
        for read in (json.loads, ast.literal_eval):
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                if type(items := read(text)) is list:
                    return items
    if bracketed or re.search(r"[,;|\t\n]", text):
        raise RowError(
            f"{name!r} is the string {text[:60]!r}, which could be one label or several; "
            'write it as a list, such as ["a", "b"] or ["a, b"]'
        )
    return [text]
