"""The output formats of `wsabie tag`. Each gives every document its place, in order."""

import csv
import io
import json
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from wsabie_text._runtime.escaping import UNSAFE, printable
from wsabie_text.cli import output

try:
    import orjson
except ImportError:  # it has no wheel for the newest Python, and only saves time
    orjson = None  # type: ignore[assignment]

if TYPE_CHECKING:
    from wsabie_text.scoring.explanation import Explanation

Label = str | int
Tagged = tuple[Any, Any, list[tuple[Label, float]]]  # a document's id, its words and its tags
Explain = Callable[[Any, Label], "Explanation"]
Name = Callable[[Label], str]

OUTPUT_FORMATS = ("jsonl", "table", "csv", "tsv", "fasttext")

_MOST_RAISING, _MOST_LOWERING = 3, 2  # words in a cell
_MOST_MEASURED = 10_000  # labels, for the width of their column
_LEAST_WITHOUT_EXPONENT = 1e-4  # in Python's spelling of a number

# What a spreadsheet would compute. A negative number is only a number.
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)(\s*[=+\-@＝＋－＠]|[\t\r])")
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")


def write_jsonl(results: Iterable[Tagged], name: Name | None, explain: Explain | None) -> None:
    for identifier, words, tags in results:
        if not (name or explain) and (plain := _plain_tags(tags)):
            output.write(f'{{"id": {output.as_json(identifier)}, "tags": {plain}}}')
            continue
        scored: list[dict[str, Any]] = [{"label": label, "score": score} for label, score in tags]
        for tag in scored:
            if name:
                tag["name"] = name(tag["label"]) or None
            if explain:
                why = explain(words, tag["label"])
                tag["bias"] = why.bias
                if why.rescoring:
                    tag["rescoring"] = why.rescoring
                if why.network:
                    tag["network"] = why.network
                tag["words"] = [{"word": word, "contribution": share} for word, share in why]
        output.write_json({"id": identifier, "tags": scored})


def _plain_tags(tags: list[tuple[Label, float]]) -> str | None:
    """The list as `output.as_json` spells it, only sooner. None where orjson would differ."""
    if not orjson or not tags or tags[-1][1] < _LEAST_WITHOUT_EXPONENT:
        return None
    try:  # No string holds a raw line break, so indenting marks where the names of fields belong.
        pairs = orjson.dumps(tags, option=orjson.OPT_INDENT_2).decode()[10:-6]
    except orjson.JSONEncodeError:  # a label is a huge integer, or has a lone surrogate
        return None
    pairs = pairs.replace("\n  ],\n  [\n    ", '}, {"label": ').replace(",\n    ", ', "score": ')
    return f'[{{"label": {pairs}}}]' if pairs.isprintable() else None


def _strongest(why: "Explanation") -> str:
    raising = [pair for pair in why[:_MOST_RAISING] if pair[1] > 0]
    lowering = [pair for pair in why[-_MOST_LOWERING:] if pair[1] < 0]
    network = [("(network)", why.network)] if why.network else []
    return ", ".join(f"{word} {share:+.2f}" for word, share in [*raising, *lowering, *network])


def write_delimited(
    results: Iterable[Tagged],
    delimiter: str,
    most: int | None,
    name: Name | None,
    explain: Explain | None,
) -> None:
    """One row a document, and one cell a label, so that no label needs to be taken apart."""
    columns = ["tag", "score"] + ["name"] * bool(name) + ["words"] * bool(explain)
    label_cell = cache(_cell)

    def cells(identifier: Any, words: Any, tags: list[tuple[Label, float]]) -> Iterator[str]:
        yield _cell(identifier)
        for label, score in tags:
            yield from (label_cell(label), f"{score:.6g}")
            if name:
                yield _cell(name(label))
            if explain:
                yield _cell(_strongest(explain(words, label)))

    rows: Iterable[list[str]] = (list(cells(*result)) for result in results)
    with tempfile.SpooledTemporaryFile(1 << 22, "w+", encoding="ascii") as waiting:
        if most is None:  # the header must wait for the longest row
            most = 0
            for row in rows:
                most = max(most, len(row) // len(columns))
                waiting.write(json.dumps(row) + "\n")
            waiting.seek(0)
            rows = map(json.loads, waiting)
        header = ["id", *(f"{column}_{n}" for n in range(1, most + 1) for column in columns)]
        line = io.StringIO()
        writer = csv.writer(line, delimiter=delimiter)
        for row in chain([header], rows):
            writer.writerow(row + [""] * (len(header) - len(row)))
            output.write(line.getvalue().removesuffix("\r\n"))
            line.seek(0)
            line.truncate()


def _cell(value: object) -> str:
    text = _text(value)
    if not text.isprintable():
        unsafe = UNSAFE if sys.stdout.isatty() else _CONTROLS
        text = unsafe.sub(lambda found: printable(found[0]), text)
    return "'" + text if _FORMULA.match(text) else text


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def write_fasttext(results: Iterable[Tagged], prefix: str) -> None:
    """As ``fasttext predict-prob``. From the first id that is not its line's number, ids follow."""
    numbered, token = True, cache(_token)
    for number, (identifier, _, tags) in enumerate(results, 1):
        numbered &= identifier == number
        line = " ".join(f"{prefix}{token(label)} {score:.6g}" for label, score in tags)
        output.write(line if numbered else f"{line}\t{printable(_text(identifier))}")


def _token(label: Label) -> str:
    """The format has no quoting, so a label that holds white space is percent-encoded."""
    if (text := str(label)).split() != [text]:
        text = re.sub(r"[\s%]", lambda found: quote(found[0]), text)
    return printable(text)


def write_table(
    results: Iterable[Tagged], labels: Sequence[Label], shown: Name, explain: Explain | None
) -> None:
    # Rows stream, so the columns cannot be measured first. A longer cell shifts its own row only.
    widest = max(len("(no tags)"), *(len(shown(label)) for label in labels[:_MOST_MEASURED]))
    id_width, label_width = 6, min(widest, 40)
    screen = shutil.get_terminal_size().columns

    def write_row(name: str, score: str, label: str, text: str) -> None:
        row = f"{output.pad(name, id_width)}  {score:5}  {output.pad(label, label_width)}  "
        output.write((row + output.clip(text, max(screen - output.width(row), 20))).rstrip())

    for position, (identifier, words, tags) in enumerate(results):
        name = printable(identifier)
        text = printable(" ".join(words[:1000].split())) if isinstance(words, str) else ""
        id_width = max(id_width, min(output.width(name), 40))
        if position == 0:
            write_row("id", "score", "label", "text" if isinstance(words, str) else "")
        if not tags:
            write_row(name, "", "(no tags)", text)
        for label, score in tags:
            write_row(name, f"{score:.3f}", printable(shown(label)), text)
            name = text = ""
            if explain and (reasons := _strongest(explain(words, label))):
                output.write(" " * (id_width + 11) + printable(reasons))  # under the label
