"""Workbooks: a sheet's values, or the whole file with more cells in that sheet."""

import re
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from typing import IO, Any

from wsabie_text.formats.keeping.kept import Added, Filled, KeptSheet, Opener, names_and_first
from wsabie_text.formats.keeping.sheet_xml import SheetEditor
from wsabie_text.formats.workbook import _explained
from wsabie_text.formats.writing.workbook import check_size

_ESCAPE = re.compile(r"_x(00[01][\dA-F])_")  # Excel's, of a control character


class KeptWorkbook(KeptSheet):
    kind = "xlsx"

    def __init__(self, opened: Opener) -> None:
        super().__init__(opened)
        with opened() as parser:
            names, first = names_and_first(parser)
            self._title = parser.title  # which ends with the name of the sheet that it chose
        self.find_header(names, first)
        # New cells go to the right of all others, even of formulas that have no value yet.
        rows = self._cells(data_only=False)
        width = max(
            (n for row in rows for n, cell in enumerate(row, 1) if cell.value is not None),
            default=0,
        )
        self.columns = (self.columns + [""] * width)[:width]
        self.top = [row[:width] for row in self.top]

    def _cells(self, *, data_only: bool) -> Iterator[Any]:
        from openpyxl import load_workbook

        with self.opened() as parser:
            with _explained():
                book = load_workbook(parser.source, read_only=True, data_only=data_only)
            with closing(book):
                sheet = next(
                    s for s in book.worksheets if self._title.endswith(f"sheet {s.title!r}")
                )
                sheet.reset_dimensions()
                self._part, rows = sheet._worksheet_path, sheet.iter_rows()
                while True:
                    with _explained():
                        block = list(islice(rows, 64))
                    if not block:
                        return
                    yield from block

    def rows(self) -> Iterator[tuple[int, list[Any]]]:
        for number, cells in enumerate(self._cells(data_only=True), 1):
            values = list(map(_value, cells))
            while values and values[-1] is None:
                values.pop()
            yield number, values + [None] * (len(self.columns) - len(values))

    def rewrite(self, stream: IO[bytes], added: Added, filled: Filled) -> None:
        """Saving through openpyxl would lose charts, and the values of all formulas."""
        places = self.places(added)
        check_size(self.header, max(places) + 1)
        if self.header:
            filled = chain([(self.header, list(added))], filled)
        with (
            self.opened() as parser,
            zipfile.ZipFile(parser.source) as old,
            zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as new,
        ):
            for name in old.namelist():
                with old.open(name) as source, new.open(name, "w") as target:
                    if name != self._part:
                        shutil.copyfileobj(source, target)
                        continue
                    with old.open(name) as twin:
                        SheetEditor(twin, target, places, filled, self.header).run(source)


def _value(cell: Any) -> Any:
    if isinstance(value := cell.value, str):
        return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), value)
    if type(value) is int and re.fullmatch("00+", cell.number_format):  # as postcodes are shown
        return f"{value:0{len(cell.number_format)}}"
    return value
