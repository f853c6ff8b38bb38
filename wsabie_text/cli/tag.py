"""`wsabie tag`."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from wsabie_text.cli import output, results
from wsabie_text.cli.checks import as_shown, warn_if_vector, warn_of_vectors
from wsabie_text.cli.cluster import connected, scheduler_option
from wsabie_text.cli.measuring import checked_threshold
from wsabie_text.cli.options import given, reading_options
from wsabie_text.cli.progress import counted, reporting
from wsabie_text.cli.results import Tagged
from wsabie_text.formats import Corpus, Document, read_corpus
from wsabie_text.formats.corpus import with_options
from wsabie_text.formats.document import Options

if TYPE_CHECKING:
    from wsabie_text.base import TaggingModel

DEFAULT_TOPN = 5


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
    callback=checked_threshold,
    metavar="T",
    help="Lowest score to report, from 0 to 1, or auto for the model's own.",
)
@click.option(
    "--precision",
    type=click.FloatRange(0, 1),
    metavar="P",
    help="Choose the threshold at which this share of the tags is right, such as 0.9.",
)
@click.option("--only", multiple=True, metavar="LABEL", help="Choose among these (repeatable).")
@click.option("--exclude", multiple=True, metavar="LABEL", help="Never choose these (repeatable).")
@click.option("--most-specific", is_flag=True, help="Leave out the ancestors of other tags.")
@click.option("--explain", is_flag=True, help="Give the words that raised and lowered each tag.")
@click.option("--names", is_flag=True, help="Give each tag's name in the vocabulary too.")
@click.option("--exact", is_flag=True, help="Score every label, which is slower if there are many.")
@reading_options
@click.option(
    "--output-format",
    type=click.Choice(results.OUTPUT_FORMATS),
    help="Default: a table on a terminal, otherwise JSON Lines.",
)
@click.option("--workers", type=int, metavar="N", help="Threads (default as in training).")
@scheduler_option
def tag(
    model_path: str,
    files: tuple[str, ...],
    topn: int | None,
    threshold: str | float | None,
    precision: float | None,
    only: tuple[str, ...],
    exclude: tuple[str, ...],
    most_specific: bool,
    explain: bool,
    names: bool,
    exact: bool,
    output_format: str | None,
    workers: int | None,
    scheduler: str | None,
    **reading: Any,
) -> None:
    """Suggest tags for documents.

    Each FILE is a path or a URL. Without one, or with -, documents come from standard input.
    """
    from wsabie_text.base import trained_model
    from wsabie_text.evaluation.thresholds import threshold_for
    from wsabie_text.loading import load_trained

    if (explain or names) and output_format == "fasttext":
        option = "--explain" if explain else "--names"
        raise click.UsageError(
            f"fastText's format has no place for {option}; choose another --output-format"
        )
    if explain and scheduler is not None:
        raise click.UsageError(
            "--explain needs the documents here, and with --scheduler only the workers read "
            "them; leave out one of the two"
        )
    if precision is not None and threshold is not None:
        raise click.UsageError("--precision chooses the threshold; leave --threshold out")
    if topn is None and threshold is None and precision is None:
        topn = DEFAULT_TOPN
    limits: dict[str, Any] = {"topn": topn, "threshold": threshold}
    limits |= {"only": only or None, "exclude": exclude or None, "most_specific": most_specific}
    files = files or ("-",)
    typed = files == ("-",) and sys.stdin.isatty() and scheduler is None
    shown = sys.stdout.isatty()

    # A bar would be drawn across results or typing on the same terminal.
    with reporting(bars=not (typed or shown)), connected(scheduler) as client:
        model = load_trained(model_path)
        if workers is not None:
            model.workers = workers
        if exact and hasattr(model, "exact"):  # a neural model always is
            model.exact = True
        trained = trained_model(model)
        labels = trained.labels
        if precision is not None:
            limits["threshold"], text = threshold_for(trained, precision)
            if limits["threshold"] is None:
                raise ValueError(text)
            click.echo(f"{text.capitalize()}.", err=True)
        if names and not labels.vocabulary:
            raise ValueError("the model has no names for its labels; train it with --labels")
        documents: Iterable[Document]
        if typed and reading["format"] in (None, "lines"):
            # Not read_corpus: a terminal has its own encoding, and reports its end only once.
            lines = enumerate(sys.stdin, 1)
            documents = (Document(line.rstrip("\n"), [], n) for n, line in lines)
        else:
            documents = corpus = with_options(
                read_corpus(files, **given(reading)), for_tagging=True
            )
        tagged: Iterable[Tagged]
        if typed:
            click.echo("Type one document a line. Ctrl-D ends.", err=True)
            tagged = _one_by_one(model, documents, limits)
        elif client is not None:
            from wsabie_text.distributed.tagging import tag_files

            found = tag_files(client, trained, corpus, trained.pipeline().selection(**limits))
            tagged = counted("tagging", ((id, None, tags) for id, tags in found))
        else:
            tagged = counted("tagging", _in_batches(model, corpus, limits))
        explainer = model.explain if explain else None
        namer = (lambda label: labels.concept(label).name) if names else None
        match output_format or ("table" if shown else "jsonl"):
            case "table":
                results.write_table(tagged, labels.keys, partial(as_shown, labels), explainer)
            case "jsonl":
                results.write_jsonl(tagged, namer, explainer)
            case "fasttext":
                results.write_fasttext(tagged, reading["label_prefix"] or Options().label_prefix)
            case name:
                most = None if topn is None else min(topn, len(labels))
                delimiter = "," if name == "csv" else "\t"
                results.write_delimited(tagged, delimiter, most, namer, explainer)


def _one_by_one(
    model: TaggingModel, documents: Iterable[Document], limits: dict[str, Any]
) -> Iterator[Tagged]:
    for document in warn_of_vectors(documents, model.info()["input"]):
        yield document.id, document.words, model.predict(document, **limits)
        output.flush()


def _in_batches(model: TaggingModel, corpus: Corpus, limits: dict[str, Any]) -> Iterator[Tagged]:
    from wsabie_text.features import inputs

    waiting: deque[tuple[tuple[int, Any], Any]] = deque()

    def remembered() -> Iterator[inputs.Batch]:
        for number, batch in enumerate(inputs.plain_batches(corpus)):
            if number == 0:
                warn_if_vector(batch.items[0], model.info()["input"])
            waiting.extend(zip(batch.places, batch.items, strict=True))
            yield batch
            output.flush()  # the results so far, before a wait for more input

    documents = inputs.Batched(remembered(), inputs.is_worth_reading_ahead(corpus))
    for tags in model.predict_many(documents, **limits):
        (_, name), words = waiting.popleft()
        yield name, words, tags
