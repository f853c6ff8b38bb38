"""Tell a file's format from its first lines, and refuse what is evidently not a corpus."""

import os
import re
from collections.abc import Iterator
from itertools import chain

from wsabie_text import streams
from wsabie_text.formats.decoding import encoding_of
from wsabie_text.formats.document import FileError, Format, Options
from wsabie_text.formats.fasttext import FastText
from wsabie_text.formats.jsonl import JsonLines
from wsabie_text.formats.plain import PlainLines
from wsabie_text.formats.records import TAG_NAMES, TEXT_PARTS
from wsabie_text.formats.xc import ExtremeClassification

# In the order of detection: JSON may quote a label prefix, and anything passes for plain lines.
FORMAT_CLASSES: dict[str, type[Format]] = {
    "jsonl": JsonLines,
    "fasttext": FastText,
    "xc": ExtremeClassification,
    "lines": PlainLines,
}
FORMATS = tuple(FORMAT_CLASSES)

_SAMPLE_LINES = 1000
_SAMPLE_CHARACTERS = 1 << 20
_REMEDY = "convert it to JSON Lines or fastText lines"
_BINARY = {
    rb"\x89WSABIE": "a model, not a corpus; check the order of the arguments",
    rb"PK\x03\x04": f"an xlsx workbook or a zip archive, which is not read; {_REMEDY}",
    rb"\xd0\xcf\x11\xe0": f"an xls workbook, which is not read; {_REMEDY}",
    rb"%PDF-": f"a PDF document, which is not read; {_REMEDY}",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard; end its name with .zst",
    rb"(?s).{257}ustar": "a tar archive; unpack it",
}
_JSON_ARRAY = re.compile(r"""\s*\[\s*(?:\{\s*(?:"|$)|\[\s*["\d]|"[^"]*"\s*[,\]]|\]?\s*$)""")


def refuse_binary(reader: streams.Reader) -> None:
    """Raise if the first bytes are not those of text."""
    head = reader.peek(512)
    if encoding_of(head) == "utf-8":
        for signature, description in _BINARY.items():
            if re.match(signature, head):
                raise FileError(f"the file is {description}")
        # A NUL alone proves nothing: fixed-width exports leave them in text.
        if b"\0" in head and "\ufffd" in head.decode(errors="replace")[:-1]:
            raise FileError(f"the file is binary; {_REMEDY}")


def detect(location: str, lines: Iterator[str], options: Options) -> tuple[str, Iterator[str]]:
    """Return the format's name, and all the lines again."""
    taken, sample, characters = [], [], 0
    for line in lines:
        taken.append(line)
        characters += len(line) + 1
        if line.strip():
            sample.append(line)
        if len(sample) == _SAMPLE_LINES or characters > _SAMPLE_CHARACTERS:
            break
    name = "lines"
    if sample:
        if _JSON_ARRAY.match(sample[0]):
            raise _unread("a JSON array")
        name = next(name for name, kind in FORMAT_CLASSES.items() if kind.matches(sample, options))
    stem, suffix = os.path.splitext(streams.source_name(location).lower())
    if suffix in streams.COMPRESSED_EXTENSIONS:
        suffix = os.path.splitext(stem)[1]
    if suffix in (".csv", ".tsv"):
        raise _unread(f"a {suffix[1:].upper()} table")
    if name == "lines" and suffix in (".jsonl", ".ndjson"):
        name = "jsonl"
    if name == "lines" and sample and _is_table_header(sample[0]):
        raise _unread("a table with a header")
    return name, chain(taken, lines)


def _is_table_header(line: str) -> bool:
    cells = {cell.strip(' "') for cell in re.split("[,;\t]", line.lower())}
    return bool(cells & {"text", *TEXT_PARTS} and cells & {"id", "subject_uris", *TAG_NAMES})


def _unread(kind: str) -> FileError:
    return FileError(
        f"the file looks like {kind}, which is not read; {_REMEDY}, "
        f"or name its format if it is one of {', '.join(FORMATS)}"
    )
