"""`wsabie tag`."""

from __future__ import annotations

import shutil
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import click

from wsabie_text.cli import output
from wsabie_text.cli.checks import warn_of_vectors
from wsabie_text.cli.cluster import connected, scheduler_option
from wsabie_text.cli.options import given, reading_options
from wsabie_text.cli.progress import counted, reporting
from wsabie_text.formats import Document, read_corpus

if TYPE_CHECKING:
    from wsabie_text import Wsabie

    Tagged = tuple[Document, list[tuple[str | int, float]]]

DEFAULT_TOPN = 5


def _threshold(_ctx: object, _param: object, value: str | None) -> str | float | None:
    if value is None or value == "auto":
        return value
    try:
        if 0 <= float(value) <= 1:
            return float(value)
    except ValueError:
        pass
    raise click.BadParameter(f"{value!r} is neither auto nor a number from 0 to 1")


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("files", metavar="[FILE|-]...", nargs=-1)
@click.option(
    "--topn",
    type=click.IntRange(min=1),
    metavar="K",
    help=f"Most tags a document (default {DEFAULT_TOPN}, or no limit with --threshold).",
)
@click.option(
    "--threshold",
    callback=_threshold,
    metavar="T",
    help="Lowest score to report, from 0 to 1, or auto for the model's own.",
)
@reading_options
@click.option(
    "--output-format",
    type=click.Choice(["jsonl", "table"]),
    help="Default: a table on a terminal, otherwise JSON Lines.",
)
@click.option("--workers", type=int, metavar="N", help="Threads (default as in training).")
@scheduler_option
def tag(
    model_path: str,
    files: tuple[str, ...],
    topn: int | None,
    threshold: str | float | None,
    output_format: str | None,
    workers: int | None,
    scheduler: str | None,
    **reading: Any,
) -> None:
    """Suggest tags for documents.

    Each FILE is a path or a URL. Without one, or with -, documents come from standard input.
    """
    from wsabie_text import Wsabie

    if topn is None and threshold is None:
        topn = DEFAULT_TOPN
    limits: dict[str, Any] = {"topn": topn, "threshold": threshold}
    files = files or ("-",)
    typed = files == ("-",) and sys.stdin.isatty() and scheduler is None
    shown = sys.stdout.isatty()

    # A bar would be drawn across results or typing on the same terminal.
    with reporting(bars=not (typed or shown)), connected(scheduler) as client:
        model = Wsabie.load(model_path)
        if workers is not None:
            model.workers = workers
        if typed and reading["format"] in (None, "lines"):
            # Not read_corpus: a terminal has its own encoding, and reports its end only once.
            lines = enumerate(sys.stdin, 1)
            documents = _flushing(Document(line.rstrip("\n"), [], n) for n, line in lines)
        else:
            corpus = read_corpus(files, **given(reading))
            documents = _flushing(warn_of_vectors(corpus, model._summary()["input"]))
        results: Iterable[Tagged]
        if typed:
            click.echo("Type one document a line. Ctrl-D ends.", err=True)
            results = ((document, model.predict(document, **limits)) for document in documents)
        elif client is not None:
            tagged = model._tag_files(client, corpus, **limits)
            results = counted("tagging", ((Document(None, [], id), tags) for id, tags in tagged))
        else:
            results = counted("tagging", _in_batches(model, documents, limits))
        if output_format == "table" or (output_format is None and shown):
            _write_table(results, model._labels.names)
        else:
            for document, tags in results:
                scored = [{"label": label, "score": score} for label, score in tags]
                output.write_json({"id": document.id, "tags": scored})


def _flushing(documents: Iterable[Document]) -> Iterator[Document]:
    """Send the results so far before each wait for more input."""
    for document in documents:
        yield document
        output.flush()


def _in_batches(
    model: Wsabie, documents: Iterable[Document], limits: dict[str, Any]
) -> Iterator[Tagged]:
    waiting: deque[Document] = deque()

    def remembered() -> Iterator[Document]:
        for document in documents:
            waiting.append(document)
            yield document

    for tags in model.predict_many(remembered(), **limits):
        yield waiting.popleft(), tags


def _write_table(results: Iterable[Tagged], labels: Iterable[str | int]) -> None:
    # Rows stream, so the columns cannot be measured first. A longer cell shifts its own row only.
    id_width, label_width = 6, min(max(len("(no tags)"), *(len(str(n)) for n in labels)), 40)
    screen = shutil.get_terminal_size().columns

    def write_row(name: str, score: str, label: str, text: str) -> None:
        row = f"{output.pad(name, id_width)}  {score:5}  {output.pad(label, label_width)}  "
        output.write((row + output.clip(text, max(screen - output.width(row), 20))).rstrip())

    for position, (document, tags) in enumerate(results):
        name, words = output.printable(document.id), document.words
        text = output.printable(" ".join(words[:1000].split())) if isinstance(words, str) else ""
        id_width = max(id_width, min(output.width(name), 40))
        if position == 0:
            write_row("id", "score", "label", "text" if isinstance(words, str) else "")
        if not tags:
            write_row(name, "", "(no tags)", text)
        for label, score in tags:
            write_row(name, f"{score:.3f}", output.printable(label), text)
            name = text = ""
