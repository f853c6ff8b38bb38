"""`wsabie info`."""

import click

from wsabie_text.cli import output
from wsabie_text.cli.progress import reporting


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, not a table.")
def info(model_path: str, as_json: bool) -> None:
    """Show a model's size and settings."""
    from wsabie_text import Wsabie

    with reporting():
        summary = Wsabie.load(model_path)._summary()
    if as_json:
        output.write_json(summary)
    else:
        output.write_table(summary.items())
