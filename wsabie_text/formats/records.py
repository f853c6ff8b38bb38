"""JSON objects as documents. Each may have other fields than the last."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any

from wsabie_text._runtime.spelling import spelt
from wsabie_text.formats.columns import Columns, Names
from wsabie_text.formats.document import Document, Format, Options, RowError, Run, Warn
from wsabie_text.formats.tags import TagReader, are_clean, is_missing

_MOST_LAYOUTS = 1024

_Layout = tuple[list[str], list[tuple[str, TagReader]], str | None]  # text, tags, id


class Records(Format):
    """What JSON and JSON Lines have in common. A subclass finds the records."""

    def __init__(self, source: Any, options: Options, warn: Warn) -> None:
        super().__init__(source, options, warn)
        given = (*options.text_columns, *options.tag_columns, *options.id_columns)
        self._paths = [name for name in given if "." in name]
        self._layouts: dict[tuple[str, ...], _Layout] = {}
        self._readers: dict[str, TagReader] = {}
        self._typical = Names([]), Columns([], [], [])  # the first layout, or the first with tags

    def _sample(self) -> Iterable[Any]:
        """The first records, from which the tags' separator is detected."""
        raise NotImplementedError

    def parse(self, record: Any, number: int) -> Document:
        if self._paths:
            record = _with_paths(record, self._paths)
        names = tuple(record)
        if (layout := self._layouts.get(names)) is None:
            layout = self._choose(Names(names))
            if len(self._layouts) < _MOST_LAYOUTS:
                self._layouts[names] = layout
        text_names, readers, id_name = layout
        if len(text_names) > 1 or type(text := record[text_names[0]]) is not str:
            text = "\n".join(filter(None, (_text(record[name], name) for name in text_names)))
        tags: list = []
        for name, reader in readers:
            found = reader.read(record[name])
            tags = list(dict.fromkeys(tags + found)) if tags else found
        given = None if id_name is None else record[id_name]
        return Document(
            text, tags, given if type(given) is str or not is_missing(given) else number
        )

    def run_of(self, records: list[Any], number: int) -> Run | None:
        """The records from `number` on, if all have one known layout and need no cleaning."""
        if self._paths or {*map(type, records)} != {dict}:
            return None
        names, *others = {*map(tuple, records)}
        if others or names not in self._layouts:
            return None

        def column(name: str) -> list[Any]:
            return list(map(itemgetter(name), records))

        text_names, readers, id_name = self._layouts[names]
        first, *rest = parts = list(map(column, text_names))
        tags = column(readers[0][0]) if readers else [[] for _ in records]
        ids = range(number, number + len(records)) if id_name is None else column(id_name)
        if {*map(type, chain(*parts))} != {str} or not {*map(type, ids)} <= {str, int}:
            return None
        if readers and (len(readers) > 1 or not are_clean(tags)):
            return None
        texts = (
            ["\n".join(filter(None, own)) for own in zip(*parts, strict=True)] if rest else first
        )
        return Run(texts, tags, ids)

    def blank(self, record: Any, number: int) -> Document:
        if type(record) is dict and (found := Names(list(record)).choose(self.options).id):
            given = list(record.values())[found[0]]
            return Document("", [], number if is_missing(given) else given)
        return Document("", [], number)

    def understood(self) -> list[str]:
        names, columns = self._typical
        splits = (fact for reader in self._readers.values() for fact in reader.understood())
        return [*names.describe(columns), *dict.fromkeys(splits)]

    def expected(self) -> str:
        names, columns = self._typical
        return names.expected(columns, "field")

    def _choose(self, names: Names) -> _Layout:
        options, (first_names, first) = self.options, self._typical
        columns = names.choose(options)
        # Later records may leave out an empty field, but a misspelt name must not pass.
        later = options._replace(tag_columns=(), id_columns=())
        if cause := names.missing(columns, later if self._layouts else options, "field"):
            raise RowError(cause)
        if options.for_tagging:
            columns = columns._replace(tags=[])
        elif first.tags and not options.tag_columns:
            earlier = first_names.names[first.tags[0]]
            if not (same := names.find(earlier)) and columns.tags:
                raise RowError(
                    f"earlier rows have their tags in {earlier!r}, but this one has only "
                    f"{names.names[columns.tags[0]]!r}; use one name, "
                    f"or choose with {spelt('tags_column')}"
                )
            columns = columns._replace(tags=same)
        if not self._layouts or (columns.tags and not first.tags):
            self._typical = names, columns
        text, tags, ids = ([names.names[place] for place in places] for places in columns)
        return text, [(name, self._reader(name)) for name in tags], next(iter(ids), None)

    def _reader(self, name: str) -> TagReader:
        def values() -> Iterable[Any]:
            return (
                _with_paths(r, self._paths).get(name) for r in self._sample() if type(r) is dict
            )

        if name not in self._readers:
            self._readers[name] = TagReader(name, self.options, self.warn, values)
        return self._readers[name]


def _with_paths(record: dict[str, Any], paths: list[str]) -> dict[str, Any]:
    """The record, with a field for each path such as ``data.text`` that leads to a value."""
    for path in paths:
        with suppress(LookupError, TypeError, ValueError):
            value: Any = record
            for key in path.split("."):
                value = value[int(key) if type(value) is list else key]
            record = {path: value} | record
    return record


def _text(value: Any, name: str) -> str:
    if is_missing(value):
        return ""
    if type(value) in (str, int, float):  # a title such as 1984 comes out of pandas as a number
        return str(value)
    if type(value) is list and all(type(part) is str for part in value):
        return " ".join(value)
    raise RowError(
        f"{name!r} is {value!r:.60}, not text; name the text field with {spelt('text_column')}"
    )
