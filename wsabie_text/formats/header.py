"""Finding a table's header among its first rows, or the columns of a table that has none."""

import re
from collections import Counter
from enum import IntEnum
from typing import NamedTuple

from wsabie_text._runtime.spelling import spelt
from wsabie_text.formats.columns import Columns, Names
from wsabie_text.formats.document import FileError, Options

_MOST_ABOVE = 50  # rows of titles and notes
_WIDEST = 20_000  # columns, which is more than a spreadsheet has


class Evidence(IntEnum):
    NONE = 0
    ONE_COLUMN = 1  # a lone name, such as "text"
    NO_HEADER = 2  # the columns are known by their numbers, or by what they hold
    ONE_NAME = 3
    WITH_ID = 4
    TEXT_AND_TAGS = 5


class Header(NamedTuple):
    evidence: Evidence
    place: int  # among the rows; -1 if there is no header
    names: list[str]
    columns: Columns | None = None  # if the names do not tell


def find_header(rows: list[list[str]], options: Options) -> Header:
    """`rows` are a table's first, without the empty ones."""
    best, widest = Header(Evidence.NONE, -1, []), 0
    for place, row in enumerate(rows[:_MOST_ABOVE]):
        filled = sum(map(bool, map(str.strip, row[:_WIDEST])))
        evidence = _evidence(Names(row[:_WIDEST], in_table=True), filled, options)
        # One usual name is no more than a word, unless it heads its column and does not recur.
        if evidence < Evidence.WITH_ID and (filled <= widest or _recurs(row, rows, options)):
            evidence = Evidence.NONE
        if evidence == Evidence.ONE_COLUMN and place and usual_width(rows) > 1:
            evidence = Evidence.NONE
        if evidence > best.evidence:
            best = Header(evidence, place, [name.strip() for name in row])
        if evidence == Evidence.TEXT_AND_TAGS:
            break
        widest = max(widest, filled)
    if best.evidence < Evidence.NO_HEADER and rows and (columns := _unnamed(rows, options)):
        numbers = [str(number + 1) for number in range(usual_width(rows))]
        return Header(Evidence.NO_HEADER, -1, numbers, columns)
    return best


def no_header(rows: list[list[str]]) -> FileError:
    return FileError(
        f"no header has a column such as 'text' or 'tags' (the first row is {Names(rows[0])}); "
        f"give the columns' names, or without a header their numbers, as {spelt('text_column')} "
        f"and {spelt('tags_column')}; for one text a line, pass {spelt('format', 'lines')}"
    )


def usual_width(rows: list[list[str]]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0] if rows else 0


def by_number(options: Options, width: int) -> Columns | None:
    """The columns, if the options give them as numbers."""
    given = options.text_columns, options.tag_columns, options.id_columns
    numbers = {str(number + 1): number for number in range(min(width, _WIDEST))}
    if options.text_columns and all(name in numbers for names in given for name in names):
        return Columns(*([numbers[name] for name in names] for names in given))
    return None


def _evidence(names: Names, filled: int, options: Options) -> Evidence:
    given, usual = names.choose(options), names.choose(Options())
    text, tags = given.text or usual.text, given.tags or usual.tags or names.numbered_tags()
    if text and tags and text != tags:
        return Evidence.TEXT_AND_TAGS
    if not (text or tags):
        return Evidence.NONE
    if given.id or usual.id:
        return Evidence.WITH_ID
    if filled > 1:  # but not a row of Annif's, whose text happens to be "Summary"
        has_uri = any("://" in name or name.startswith("<") for name in names.names)
        return Evidence.NONE if has_uri else Evidence.ONE_NAME
    return Evidence.ONE_COLUMN if text else Evidence.NONE


def _recurs(row: list[str], rows: list[list[str]], options: Options) -> bool:
    columns = Names(row[:_WIDEST], in_table=True).choose(options)
    return any(
        other != row and other[place : place + 1] == [row[place]]
        for place in columns.text + columns.tags
        for other in rows
    )


def _unnamed(rows: list[list[str]], options: Options) -> Columns | None:
    width = usual_width(rows)
    if options.text_columns or options.tag_columns or width != 2:
        return by_number(options, width)
    # Two columns: texts differ from each other, and labels come back, the first row's included.
    pairs = [row for row in rows if len(row) == 2]
    if rows[0] is not pairs[0] or len(pairs) < 0.8 * len(rows):
        return None
    words = [[re.findall(r"[^\s,;|'\"<>\[\]]+", pair[side]) for pair in pairs] for side in (0, 1)]
    distinct = [len({word for cell in side for word in cell}) for side in words]
    tags = distinct.index(min(distinct))
    later = {word for cell in words[tags][1:] for word in cell}
    is_data = words[tags][0] and later.issuperset(words[tags][0])
    if is_data and 3 * distinct[tags] < distinct[1 - tags]:
        return Columns([1 - tags], [tags], [])
    return None
