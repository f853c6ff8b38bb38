"""fastText and StarSpace lines: a token that starts with the prefix is a label."""

from wsabie_text.formats.document import Document, Format, Options, RowError


class FastText(Format):
    @staticmethod
    def matches(sample: list[str], options: Options) -> bool:
        prefix = options.label_prefix
        return any(
            token.lstrip('"').startswith(prefix) for line in sample for token in line.split()
        )

    def parse(self, row: str, number: int) -> Document:
        prefix = self.options.label_prefix
        # What DataFrame.to_csv does to a line with a comma; fastText drops the label silently.
        if row.startswith('"' + prefix):
            raise RowError(
                "the line is wrapped in CSV quotes, which hide its first label; "
                "write the file without quoting"
            )
        words, tags = [], []
        for token in row.split():
            if not token.startswith(prefix):
                words.append(token)
            elif tag := token[len(prefix) :]:
                tags.append(tag)
            else:
                raise RowError(f"{prefix!r} has no label after it; remove the space or the prefix")
        return Document(" ".join(words), list(dict.fromkeys(tags)), number)
