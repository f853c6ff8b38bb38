"""Plain text: every line is a document without tags, even a blank one."""

from wsabie_text.formats.document import Document, Format


class PlainLines(Format):
    def parse(self, row: str, number: int) -> Document:
        return Document(row, [], number)
