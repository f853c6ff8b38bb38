"""fastText and StarSpace lines: a token that starts with the prefix is a label."""

import re

from wsabie_text.formats.document import Document, Format, Options, RowError

# What hides a label from fastText, and would lose it silently: the quote that DataFrame.to_csv
# puts around a line with a comma, and a terminal's colour code.
_HIDING = r'(?:^"|\x1b\[[\d;]*[mK])'


class FastText(Format):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._hidden = re.compile(_HIDING + re.escape(options.label_prefix))

    @staticmethod
    def matches(sample: list[str], options: Options) -> bool:
        label = re.compile(rf"(?:^|\s|{_HIDING}){re.escape(options.label_prefix)}")
        return any(options.label_prefix in line and label.search(line) for line in sample)

    def parse(self, row: str, number: int) -> Document:
        prefix = self.options.label_prefix
        if (row.startswith('"') or "\x1b" in row) and (hidden := self._hidden.search(row)):
            raise RowError(
                f"{hidden[0]!r} hides a label; write the file without CSV quotes or colour codes"
            )
        if "\r" in row and f"\r{prefix}" in row:
            raise RowError("the file mixes CR and LF line ends; save it with one kind")
        words, tags = [], []
        for token in row.split():
            if not token.startswith(prefix):
                words.append(token)
            elif not (tag := token[len(prefix) :]):
                raise RowError(f"{prefix!r} has no label after it; remove the space or the prefix")
            elif len(prefix) > 1 and prefix in tag:  # one character may well be in a label: #c#
                raise RowError(f"{token[:60]!r} is several labels; put spaces between them")
            else:
                tags.append(tag)
        return Document(" ".join(words), list(dict.fromkeys(tags)), number)
