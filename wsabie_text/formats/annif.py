"""Annif's own layouts: short texts in a TSV file, and full texts in a folder."""

import os
from collections.abc import Iterator

from wsabie_text._runtime import streams
from wsabie_text.formats.document import LONGEST_ROW, Document, FileError, Format, RowError
from wsabie_text.formats.tags import clean_label, is_token, uris
from wsabie_text.formats.text import Text


def matches(sample: list[str]) -> bool:
    """Whether most lines have a tab, and most that have more after it have URIs there."""
    rests = [line.partition("\t")[2].strip(' "\t') for line in sample if "\t" in line]
    subjects = [rest for rest in rests if rest]
    fitting = sum(map(_are_uris, subjects))
    return 2 * len(rests) >= len(sample) and 2 * fitting > len(subjects)


def _are_uris(text: str) -> bool:
    words = text.replace('"', " ").replace("><", "> <").split()
    return all(is_token(word) and word[0] not in "#_" for word in words)


class ShortTexts(Format):
    title = "Annif TSV"

    def rows(self) -> Iterator[tuple[int, str]]:
        self._has_uris = matches([line for line in self.source.sampled if line.strip()])
        return (row for row in enumerate(self.source.lines(), 1) if row[1].strip())

    def parse(self, row: str, number: int) -> Document:
        text, tab, subjects = row.partition("\t")
        if self.options.for_tagging:
            return Document(text, [], number)
        if not tab:
            raise RowError("the line has no tab; put one between the text and its subjects")
        if "\r" in subjects:
            raise FileError("the file mixes CR and LF line ends; save it with one kind", number)
        if self._has_uris and not _are_uris(subjects):
            raise RowError(
                f"{subjects[:60]!r} follows the first tab, where only URIs belong; "
                "remove any tab from the text"
            )
        return Document(text, uris(subjects), number)

    def expected(self) -> str:
        return "expected URIs after a tab on each line"


def folder_files(path: str) -> list[tuple[str, str, str | None]]:
    """Each document's name, its text file and its subject file."""
    files: dict[tuple[str, str], str] = {}
    for name in sorted(os.listdir(path)):
        stem, suffix = os.path.splitext(name)
        if suffix.lower() in streams.COMPRESSED_EXTENSIONS:
            stem, suffix = os.path.splitext(stem)
        if not name.startswith((".", "~$")) and os.path.isfile(os.path.join(path, name)):
            files.setdefault((stem, suffix.lower()), name)
    return [
        (stem, name, files.get((stem, ".tsv")) or files.get((stem, ".key")))
        for (stem, suffix), name in files.items()
        if suffix == ".txt"
    ]


class Folder(Format):
    """The source is the folder's path."""

    title = "Annif folder"
    _warned = False

    def rows(self) -> Iterator[tuple[int, tuple[str, str, str | None]]]:
        self._files = folder_files(self.source)
        return enumerate(self._files, 1)

    def parse(self, row: tuple[str, str, str | None], number: int) -> Document:
        name, text, subjects = row
        tags = []
        if subjects and not self.options.for_tagging:
            tags = [_subject(line) for line in self._lines(subjects) if line.strip()]
        return Document("\n".join(self._lines(text)), list(dict.fromkeys(filter(None, tags))), name)

    def _lines(self, name: str) -> list[str]:
        def warn(message: str) -> None:
            if not self._warned:
                self._warned = True
                self.warn(f"in {name} and perhaps others, {message}")

        options, lines, size = self.options, [], 0
        try:
            with streams.open_source(os.path.join(self.source, name)) as reader:
                text = Text(reader, warn, options.encoding, may_guess=not options.strict)
                for line in text.lines(any_end=True):
                    text.check(line)
                    lines.append(line)
                    if (size := size + len(line) + 1) > LONGEST_ROW:
                        raise RowError(f"it is longer than the limit of {LONGEST_ROW:,} characters")
        except (FileError, RowError, streams.DamagedStreamError) as error:
            own = "" if ".txt" in name.lower() else f"in {name}, "
            raise RowError(f"{own}{error}") from None
        return lines

    def blank(self, row: tuple[str, str, str | None], number: int) -> Document:
        return Document("", [], row[0])

    def place(self, number: int) -> str:
        return self._files[number - 1][1]

    def expected(self) -> str:
        return (
            "expected the subjects of each NAME.txt in NAME.tsv or NAME.key; "
            "if the files hold many documents each, name them and not their folder"
        )


def _subject(line: str) -> str:
    """The URI, or without one the name."""
    first = clean_label(next(cell for cell in line.split("\t") if cell.strip()))
    if len(first) > 1 and first[0] == first[-1] == '"':
        first = first[1:-1].replace('""', '"')
    if first.startswith("<") and ">" in first:
        return first[1 : first.index(">")].strip()
    return first
