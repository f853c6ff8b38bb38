"""`wsabie calibrate`."""

from typing import Any

import click

from wsabie_text._runtime.escaping import printable
from wsabie_text._runtime.streams import source_name
from wsabie_text.cli.checks import warn_of_vectors
from wsabie_text.cli.measuring import read_measured, untagged_option
from wsabie_text.cli.options import reading_options
from wsabie_text.cli.progress import reporting, say_validation
from wsabie_text.cli.targets import check_apart, check_target


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="MODEL", required=True, help="Where to save the model.")
@reading_options
@untagged_option
def calibrate(
    model_path: str, files: tuple[str, ...], output: str, untagged: str | None, **reading: Any
) -> None:
    """Fit a model's probabilities to your documents.

    Each FILE holds tagged documents that the model was not trained on. It does not learn from them.
    A FILE may also be a folder of documents, or a Markdown, HTML, PDF or Word file.
    """
    from wsabie_text.loading import load_trained

    target = source_name(output)
    check_apart(output, "--output", files, "a file of documents")
    check_target(output, "--output", for_model=True)
    with reporting():
        model = load_trained(model_path)
        corpus, untagged = read_measured(model, files, reading, untagged)
        before = model.threshold
        try:
            model.calibrate(warn_of_vectors(corpus, model.info()["input"]), untagged=untagged)
        except RuntimeError as error:  # it was saved in the middle of training
            raise ValueError(f"{source_name(model_path)}: {error}") from None
        model.save(output)
    change = f"its threshold is {model.threshold:.3f}, and was {before:.3f}"
    click.echo(f"Saved {printable(target)}: {change}.", err=True)
    say_validation(model)
