"""`wsabie eval`."""

from typing import Any

import click

from wsabie_text.cli import output
from wsabie_text.cli.checks import read_labelled, warn_of_vectors
from wsabie_text.cli.options import given, reading_options
from wsabie_text.cli.progress import counted, reporting


@click.command("eval")
@click.argument("model_path", metavar="MODEL")
@click.argument("file")
@reading_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, not tables.")
def evaluate(model_path: str, file: str, as_json: bool, **reading: Any) -> None:
    """Measure a model on tagged documents.

    FILE is a path, a URL, or - for standard input. Use documents the model was not trained on.
    """
    from wsabie_text import Wsabie

    with reporting():
        model = Wsabie.load(model_path)
        corpus = read_labelled([file], given(reading))
        documents = warn_of_vectors(corpus, model._summary()["input"])
        results = model.evaluate(counted("evaluating", documents))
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
