"""`wsabie tag --keep-columns`: the user's own table, with the suggestions in new columns."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from wsabie_text._runtime.streams import open_target
from wsabie_text.cli.destination import Destination
from wsabie_text.cli.suggestions import Label, Tagged
from wsabie_text.formats import Corpus
from wsabie_text.formats.keeping import row_numbers
from wsabie_text.formats.keeping.kept import Added, Kept, changed
from wsabie_text.formats.writing.table import Table, as_json, field_names

if TYPE_CHECKING:
    from wsabie_text.labels.index import Labels

TAGS, SCORES, NAMES = "suggested_tags", "suggested_scores", "suggested_names"

# A label that `train` will neither split nor take for a list, and a spreadsheet not for a formula.
_WORD = r'[^|\n\r\t;；,，、"()\x00-\x1f]'
_PLAIN = re.compile(rf"(?=\w)(?!c\()(?:{_WORD}|\({_WORD}*\))+")


class NewCells:
    """The new columns, and a result's cells in them: lists, or text where a cell holds no list."""

    def __init__(self, labels: "Labels", kind: str, with_names: bool) -> None:
        self._labels, self._kind = labels, kind
        # A Parquet list has one type.
        are_numbers = all(type(key) is int and abs(key) < 1 << 63 for key in labels.keys)
        self._as_text = kind == "parquet" and not are_numbers
        self.added: Added = {TAGS: [0 if are_numbers else ""], SCORES: [0.0]}
        if with_names:
            self.added[NAMES] = [""]

    def of(self, result: Tagged) -> Sequence[Any]:
        labels = [label for label, _ in result.tags]
        scores = [score for _, score in result.tags]
        names = [list(map(self._labels.name_of, labels))] if NAMES in self.added else []
        if self._kind in ("csv", "tsv", "xlsx"):
            figures = "; ".join(f"{score:.6g}" for score in scores)
            return [_joined(labels), figures, *map(_joined, names)]
        return [list(map(str, labels)) if self._as_text else labels, scores, *names]


def _joined(labels: Sequence[Label]) -> str:
    texts = list(map(str, labels))
    return "; ".join(texts) if all(map(_PLAIN.fullmatch, texts)) else as_json(texts)


def give_back(
    tables: Sequence[Kept],
    corpora: Sequence[Corpus],
    files: Sequence[str | None],
    results: Iterable[Tagged | None],
    cells: NewCells,
    to: Destination,
) -> None:
    """`results` has an item for each document of all the files; None leaves its row as it is."""
    results = iter(results)

    def filled(corpus: Corpus, is_last: bool) -> Iterator[tuple[int, Sequence[Any]]]:
        for number in row_numbers(corpus):
            if (result := next(results, changed)) is changed:
                raise changed()
            if isinstance(result, Tagged):
                yield number, cells.of(result)
        if is_last and list(results):  # the reader also reports its bad rows only at its end
            raise changed()

    fills = [filled(corpus, place == len(corpora)) for place, corpus in enumerate(corpora, 1)]
    if len(tables) > 1:
        parts = [kept.table(cells.added, fill) for kept, fill in zip(tables, fills, strict=True)]
        to.write_table(_stacked(parts, files, cells.added))
    elif to.path is not None and to.kind == tables[0].kind and to.kind in ("xlsx", "parquet"):
        with open_target(to.path) as stream:
            tables[0].rewrite(stream, cells.added, fills[0])
    else:
        to.write_table(tables[0].table(cells.added, fills[0]))


def _stacked(parts: list[Table], files: Sequence[str | None], added: Added) -> Table:
    """One table, whose columns are matched by name, and whose last names each row's file."""
    own = [name for part in parts for name in field_names(part.columns) if name not in added]
    columns = field_names([*dict.fromkeys(own), *added, "file"])

    def rows() -> Iterator[dict[str, Any]]:
        for part, file in zip(parts, files, strict=True):
            for record in part.records():
                if isinstance(record, str):
                    record = {columns[0]: record} if record else {}
                yield record | {columns[-1]: file}

    return Table(columns, rows(), delimiter=parts[0].delimiter, line_end=parts[0].line_end)
