"""`wsabie tag`."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

from wsabie_text._runtime.streams import source_name
from wsabie_text.cli import output, own_table, results, suggestions
from wsabie_text.cli.cluster import connected, scheduler_option
from wsabie_text.cli.destination import Destination, destination
from wsabie_text.cli.measuring import checked_threshold
from wsabie_text.cli.options import READING_NAMES, given, reading_options
from wsabie_text.cli.progress import counted, reporting
from wsabie_text.cli.suggestions import Limits, Tagged
from wsabie_text.cli.targets import same_file
from wsabie_text.formats import Corpus, Document, keeping, read_corpus
from wsabie_text.formats.corpus import with_options
from wsabie_text.formats.document import Options
from wsabie_text.formats.keeping.kept import Kept
from wsabie_text.formats.writing import kind_of

if TYPE_CHECKING:
    from wsabie_text.base import TaggingModel

DEFAULT_TOPN = 5


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("files", metavar="[FILE|-]...", nargs=-1)
@click.option("-o", "--output", "out", metavar="OUT", help="Write a file, by its extension.")
@click.option("--keep-columns", is_flag=True, help="Give your table back, with suggested_tags.")
@click.option("--only-untagged", is_flag=True, help="Suggest only where there are no tags yet.")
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
    help="Default: as OUT is named; or a table on a terminal, otherwise JSON Lines.",
)
@click.option("--workers", type=int, metavar="N", help="Threads (default as in training).")
@scheduler_option
def tag(
    model_path: str,
    files: tuple[str, ...],
    out: str | None,
    keep_columns: bool,
    only_untagged: bool,
    explain: bool,
    names: bool,
    output_format: str | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Suggest tags for documents.

    Each FILE is a path or a URL: a table or another corpus file, a Markdown, HTML, PDF or Word
    file, or a folder of documents. Without one, or with -, documents come from standard input.
    OUT may end in .csv, .tsv, .xlsx, .jsonl, .json or .parquet.
    """
    from wsabie_text.base import trained_model

    files, reading = files or ("-",), {name: options.pop(name) for name in READING_NAMES}
    _check_usage(output_format, keep_columns, explain, names, scheduler, options)
    is_reread, is_shown = keep_columns or only_untagged, out in (None, "-") and sys.stdout.isatty()
    is_typed = files == ("-",) and sys.stdin.isatty() and scheduler is None and not is_reread
    sources = [source_name(file) if len(files) > 1 else None for file in files]
    corpora = [_corpus([file], reading) for file in files]

    # A bar would be drawn across results or typing on the same terminal.
    with reporting(bars=not (is_typed or is_shown)), ExitStack() as stack:
        client = stack.enter_context(connected(scheduler))
        model = _loaded(model_path, options.pop("workers"), options.pop("exact"))
        labels, limits = trained_model(model).labels, _limits(model, **options)
        if names and not labels.vocabulary:
            raise ValueError("the model has no names for its labels; train it with --labels")
        if is_reread:
            corpora = [stack.enter_context(keeping.rereadable(corpus)) for corpus in corpora]
        tables = list(map(keeping.kept_table, corpora)) if keep_columns else []
        to = _destination(out, output_format, model_path, files, tables)

        if is_typed:
            tagged = suggestions.one_by_one(model, _typed(corpora[0], reading), limits)
        elif client is None:
            tagged = suggestions.in_batches(model, corpora, sources, limits)
        else:
            tagged = suggestions.on_cluster(client, model, _corpus(files, reading), sources, limits)
        tally: Counter[bool] = Counter()
        wanted = suggestions.of_untagged(tagged, corpora) if only_untagged else tagged
        found = _tallied(counted("tagging", wanted), tally)

        if keep_columns:
            # Names from an earlier run must not stay beside other tags.
            names |= any(own_table.NAMES in table.columns for table in tables)
            cells = own_table.NewCells(labels, to.kind, names)
            own_table.give_back(tables, corpora, sources, found, cells, to)
        else:
            prefix = reading["label_prefix"] or Options().label_prefix
            explainer = model.explain if explain else None
            layout = results.Layout(
                labels, limits["topn"], names, explainer, prefix, len(files) > 1
            )
            results.write(filter(None, found), layout, to)
    to.say_saved(f"suggestions for {tally[True]:,} of {output.amount(tally.total(), 'document')}")


def _check_usage(
    output_format: str | None,
    keep_columns: bool,
    explain: bool,
    names: bool,
    scheduler: str | None,
    options: dict[str, Any],
) -> None:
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
    if options["precision"] is not None and options["threshold"] is not None:
        raise click.UsageError("--precision chooses the threshold; leave --threshold out")
    if keep_columns and output_format in ("table", "fasttext"):
        raise click.UsageError("--keep-columns needs csv, tsv or jsonl as its --output-format")
    if keep_columns and explain:
        raise click.UsageError("--keep-columns has no column for --explain; leave one of them out")


def _corpus(files: Iterable[str], reading: dict[str, Any]) -> Corpus:
    return with_options(read_corpus(files, **given(reading)), for_tagging=True)


def _loaded(path: str, workers: int | None, exact: bool) -> TaggingModel:
    from wsabie_text.base import trained_model
    from wsabie_text.evaluation.thresholds import warn_of_guesses
    from wsabie_text.loading import load_trained

    model = load_trained(path)
    warn_of_guesses(trained_model(model))
    if workers is not None:
        model.workers = workers
    if exact and hasattr(model, "exact"):  # a neural model always is
        model.exact = True
    return model


def _limits(
    model: TaggingModel,
    topn: int | None,
    threshold: str | float | None,
    precision: float | None,
    only: tuple[str, ...],
    exclude: tuple[str, ...],
    most_specific: bool,
) -> Limits:
    from wsabie_text.base import trained_model
    from wsabie_text.evaluation.thresholds import threshold_for

    if precision is not None:
        threshold, text = threshold_for(trained_model(model), precision)
        if threshold is None:
            raise ValueError(text)
        click.echo(f"{text.capitalize()}.", err=True)
    if topn is None and threshold is None:
        topn = DEFAULT_TOPN
    chosen = {"only": only or None, "exclude": exclude or None, "most_specific": most_specific}
    return {"topn": topn, "threshold": threshold, **chosen}


def _destination(
    out: str | None, kind: str | None, model_path: str, files: tuple[str, ...], tables: list[Kept]
) -> Destination:
    """Only a table that comes back whole may take the place of its file."""
    if out is not None and out != "-" and any(same_file(file, out) for file in files):
        to = Destination(out, kind or kind_of(out)) if len(tables) == 1 else None
        if to is None or to.kind != tables[0].kind or to.kind == "json":
            raise ValueError(
                f"{source_name(out)} is a file of documents; give --output another path"
            )
        return to
    if not tables:
        return destination(out, kind, "table" if sys.stdout.isatty() else "jsonl", model_path)
    usual = {"xlsx": "csv", "parquet": "jsonl"}.get(tables[0].kind, tables[0].kind)
    return destination(out, kind, usual, model_path, keeps_columns=True)


def _typed(corpus: Corpus, reading: dict[str, Any]) -> Iterable[Document]:
    click.echo("Type one document a line. Ctrl-D ends.", err=True)
    if reading["format"] not in (None, "lines"):
        return corpus
    # Not the corpus: a terminal has its own encoding, and reports its end only once.
    return (Document(line.rstrip("\n"), [], n) for n, line in enumerate(sys.stdin, 1))


def _tallied(found: Iterable[Tagged | None], tally: Counter[bool]) -> Iterator[Tagged | None]:
    for result in found:
        tally[bool(result and result.tags)] += 1
        yield result
