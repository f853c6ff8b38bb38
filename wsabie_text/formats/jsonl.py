"""JSON Lines: one object a line."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from wsabie_text.formats.document import Document, RowError
from wsabie_text.formats.records import Records

# Single quotes too: printed Python dicts deserve an error, and must not pass for plain text.
_OBJECT = re.compile(r"""\{\s*(?:"[^"]*"\s*:|'[^']*'\s*:|\}?$)""")
# raw_decode spares two searches for white space in every row. Not strict: a raw tab is a tab.
decode = json.JSONDecoder(strict=False).raw_decode
TOO_DEEP = "the JSON is nested too deeply or has too long a number"


def matches(sample: list[str]) -> bool:
    objects = [bool(_OBJECT.match(line.strip())) for line in sample]
    return objects[0] or 2 * sum(objects) > len(objects)


class JsonLines(Records):
    title = "JSON Lines"

    def _sample(self) -> Iterator[Any]:
        for line in self.source.sampled:
            with suppress(RowError):
                yield _record(line)

    def rows(self) -> Iterator[tuple[int, str]]:
        return (row for row in enumerate(self.source.lines(), 1) if row[1].strip())

    def parse(self, row: str, number: int) -> Document:
        return super().parse(_record(row), number)

    def blank(self, row: str, number: int) -> Document:
        with suppress(RowError):
            return super().blank(_record(row), number)
        return Document("", [], number)


def _record(row: str) -> dict[str, Any]:
    try:
        record, end = decode(row := row.strip())
        if end < len(row) and row[end:].strip() != ",":  # as in lines cut out of an array
            raise json.JSONDecodeError("Extra data", row, end)
    except json.JSONDecodeError as error:
        raise RowError(
            f"invalid JSON ({error.msg}: column {error.colno}); "
            "each line must hold one whole object"
        ) from None
    except (RecursionError, ValueError):
        raise RowError(TOO_DEEP) from None
    if type(record) is not dict:
        raise RowError(
            f'{row[:40]!r} is not a JSON object; write {{"text": "...", "tags": ["..."]}}'
        )
    return record
