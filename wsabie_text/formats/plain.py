"""Plain text: every line is a document without tags, even a blank one."""

from wsabie_text.formats.document import Document, Format


class PlainLines(Format):
    title = "plain lines"

    def parse(self, row: str, number: int) -> Document:
        return Document(row, [], number)

    def expected(self) -> str:
        if self.options.format:
            return 'format="lines" reads only text; leave it out, or name another format'
        return (
            f"expected words that start with {self.options.label_prefix!r}, or a header with a "
            "column such as 'tags'; name another with label_prefix or tags_column"
        )
