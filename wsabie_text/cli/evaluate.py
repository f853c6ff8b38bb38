"""`wsabie eval`."""

from typing import Any

import click

from wsabie_text._runtime.streams import open_target, source_name
from wsabie_text.cli import output
from wsabie_text.cli.checks import read_labelled, warn_of_vectors
from wsabie_text.cli.options import given, reading_options
from wsabie_text.cli.progress import counted, reporting
from wsabie_text.cli.targets import check_target, same_file


@click.command("eval")
@click.argument("model_path", metavar="MODEL")
@click.argument("file")
@reading_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, not tables.")
@click.option("--report", metavar="FILE.html", help="Also write a page with charts and mistakes.")
def evaluate(model_path: str, file: str, as_json: bool, report: str | None, **reading: Any) -> None:
    """Measure a model on tagged documents.

    FILE is a path, a URL, or - for standard input. Use documents the model was not trained on.
    """
    from wsabie_text.loading import load_trained

    if report is not None:
        for source, role in ((model_path, "the model"), (file, "the file of documents")):
            if same_file(source, report):
                raise ValueError(f"{source_name(report)} is {role}; give --report another path")
        check_target(report, "--report", for_model=False)
    with reporting():
        model = load_trained(model_path)
        corpus = read_labelled([file], given(reading))
        documents = counted("evaluating", warn_of_vectors(corpus, model.info()["input"]))
        if report is None:
            results = model.evaluate(documents)
        else:
            from wsabie_text.base import trained_model
            from wsabie_text.evaluation.evaluate import evaluate as measure
            from wsabie_text.evaluation.report import gathering, page

            trained, names = trained_model(model), (source_name(model_path), source_name(file))
            tally = gathering.Tally(trained.labels.keys, model.threshold)
            results = measure(
                trained, trained.pipeline(), documents, None, model.workers, tally.observe
            )
            # Before the tables, for a reader that closes standard output ends the command.
            text = page.render(trained, model.info(), results, tally, *names)
            with open_target(report) as stream:
                stream.write(text.encode())
    if as_json:
        output.write_json(results)
        return
    bands = results.pop("by_frequency")
    output.write_table((name, _figure(value)) for name, value in results.items())
    if bands:
        output.write("\nBy label frequency in training:")
        output.write_table([list(bands[0]), *([*map(_figure, band.values())] for band in bands)])


def _figure(value: object) -> object:
    return f"{value:.4f}" if isinstance(value, float) else value
