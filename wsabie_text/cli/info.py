"""`wsabie info`."""

import click

from wsabie_text.cli import output
from wsabie_text.cli.progress import reporting
from wsabie_text.streams import source_name


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, not a table.")
@click.option(
    "--verify",
    is_flag=True,
    help="Also run the checks that are too slow for every load, and say that the file is sound.",
)
def info(model_path: str, as_json: bool, verify: bool) -> None:
    """Show a model's size and settings."""
    from wsabie_text import Wsabie, storage
    from wsabie_text.loading import load_model
    from wsabie_text.training import soundness

    with reporting():
        model = load_model(model_path)
        if model._learned is None:
            name = source_name(model_path)
            raise ValueError(f"{name}: the model was saved before it had read a corpus; train it")
        summary = model._summary()
        # Loading has checked all of a network, and tried it on a text.
        linear = model if isinstance(model, Wsabie) else model._words
        if verify and linear is not None:
            with storage.interpreting(model_path):
                soundness.verify(linear._built)
    if as_json:
        output.write_json(summary | ({"verified": True} if verify else {}))
    else:
        output.write_table(summary.items())
        if verify:
            output.write("\nThe file is sound.")
