"""Vocabulary files: the names and descriptions of labels, as Annif or a spreadsheet has them."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

from wsabie_text import streams
from wsabie_text.features.analyzer import checked_language
from wsabie_text.formats.decoding import read_lines
from wsabie_text.formats.document import CorpusError, FileError

_ID_COLUMNS = ("uri", "id", "label", "tag")
_TEXT_COLUMNS = ("label", "tag", "name", "description")  # those that are not the id
_TRANSLATED = re.compile(r"label_([a-z]{2,3})(?:[-_]\w+)?")
_BARE_ID = re.compile(r"<[^<>]*>|[^\s,;]*")
_LAYOUTS = "write an id, a tab and a name on each line, or start with a header such as uri,label_en"

Entry = tuple[int, str, list[str]]  # line number, id, texts


def read_vocabulary(source: streams.Location, language: str | None = None) -> dict[str, str]:
    """The text of each label that has one. `language` is the name of a Snowball stemmer."""
    found: dict[str, list[str]] = {}
    name = streams.source_name(source)
    try:
        with streams.open_source(source) as reader:
            for number, label, cells in _entries(read_lines(reader), language):
                label = label.strip()
                if label.startswith("<") and label.endswith(">"):
                    label = label[1:-1].strip()
                if texts := [text for cell in cells if (text := cell.strip())]:
                    if not label:
                        raise FileError(f"{texts[0][:60]!r} has no id; give it one", number)
                    found.setdefault(label, []).extend(texts)
        if not found:
            raise FileError(f"no label has a name; {_LAYOUTS}")
    except FileError as error:
        place = name if error.line is None else f"{name}, line {error.line}"
        raise CorpusError(f"{place}: {error}") from error.__cause__
    except streams.DamagedStreamError as error:
        raise CorpusError(f"{name}: {error}; copy the file again") from error
    return {label: "\n".join(dict.fromkeys(texts)) for label, texts in found.items()}


def _entries(lines: Iterator[str], language: str | None) -> Iterator[Entry]:
    number, first = next((row for row in enumerate(lines, 1) if row[1].strip()), (1, ""))
    delimiter = "\t" if "\t" in first else max(",;", key=first.count)
    header = [cell.strip(' "').lower() for cell in first.split(delimiter)]
    key = next((header.index(name) for name in _ID_COLUMNS if name in header), None)
    if key is not None and (texts := _text_columns(header, key, language)):
        return (
            (line, cells[key], [cells[i] for i in texts])
            for line, cells in _table(lines, delimiter, len(header), number)
        )
    # The other names of an id column could be labels, in a file without a header.
    if header[0] == "uri":
        raise FileError("no column has names; call one label_en, name or description", number)
    return _headerless(enumerate(chain([first], lines), number))


def _text_columns(header: list[str], key: int, language: str | None) -> list[int]:
    codes = {i: found[1] for i, name in enumerate(header) if (found := _TRANSLATED.fullmatch(name))}
    translated = [i for i, code in codes.items() if _is_code_of(code, language)] or list(codes)
    return translated + [i for i, name in enumerate(header) if name in _TEXT_COLUMNS and i != key]


def _is_code_of(code: str, language: str | None) -> bool:
    with suppress(ValueError):  # a language without a stemmer
        name = checked_language("no" if code in ("nb", "nn") else code)
        return name == ("english" if language == "porter" else language)
    return False


def _table(
    lines: Iterator[str], delimiter: str, width: int, header_line: int
) -> Iterator[tuple[int, list[str]]]:
    rows = csv.reader((line + "\n" for line in lines), delimiter=delimiter, strict=True)
    number = header_line + 1
    try:
        for cells in rows:
            if any(map(str.strip, cells[width:])):
                raise FileError(
                    f"the row has {len(cells)} columns but the header has {width}; "
                    f"put quotes around a name that holds {delimiter!r}",
                    number,
                )
            yield number, cells + [""] * (width - len(cells))
            number = header_line + rows.line_num + 1
    except csv.Error as error:
        raise FileError(
            f"the row is badly quoted ({error}); close each quote, and double those in a name",
            number,
        ) from None


def _headerless(lines: Iterable[tuple[int, str]]) -> Iterator[Entry]:
    """Annif's TSV has no quoting, and a third column is a notation."""
    for number, line in lines:
        label, *rest = line.split("\t")
        if not rest and not _BARE_ID.fullmatch(label.strip()):
            raise FileError(f"{line[:60]!r} has no tab; {_LAYOUTS}", number)
        if any(map(str.strip, rest[2:])):
            raise FileError(f"the row has {len(rest) + 1} columns; {_LAYOUTS}", number)
        yield number, label, rest[:1]
