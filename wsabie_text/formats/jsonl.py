"""JSON Lines: one object a line."""

import json
import re
from collections.abc import Iterable, Iterator

from wsabie_text.formats.document import Document, Format, Options, RowError
from wsabie_text.formats.records import RecordParser

# Single quotes too: printed Python dicts deserve an error, and must not pass for plain text.
_OBJECT = re.compile(r"""\s*\{\s*(?:"[^"]*"\s*:|'[^']*'\s*:|\}?\s*$)""")
# raw_decode spares two searches for white space in every row.
_decode = json.JSONDecoder().raw_decode


class JsonLines(Format):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._records = RecordParser(options)

    @staticmethod
    def matches(sample: list[str], options: Options) -> bool:
        objects = [bool(_OBJECT.match(line)) for line in sample]
        return objects[0] or 2 * sum(objects) > len(objects)

    def rows(self, lines: Iterable[str]) -> Iterator[tuple[int, str]]:
        return (row for row in enumerate(lines, 1) if row[1].strip())

    def parse(self, row: str, number: int) -> Document:
        try:
            record, end = _decode(row := row.strip())
            if end < len(row):
                raise json.JSONDecodeError("Extra data", row, end)
        except json.JSONDecodeError as error:
            raise RowError(
                f"invalid JSON ({error.msg}: column {error.colno}); "
                "each line must hold one whole object"
            ) from None
        except (RecursionError, ValueError):
            raise RowError("the JSON is nested too deeply or has too long a number") from None
        if type(record) is not dict:
            raise RowError(
                f'{row[:40]!r} is not a JSON object; write {{"text": "...", "tags": ["..."]}}'
            )
        return self._records.parse(record, number)
