"""`wsabie similar`."""

import click

from wsabie_text.cli import output
from wsabie_text.cli.progress import reporting


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("label")
@click.option(
    "--topn", type=click.IntRange(min=1), default=10, metavar="K", help="How many (default 10)."
)
def similar(model_path: str, label: str, topn: int) -> None:
    """List the labels most like LABEL."""
    from wsabie_text import Wsabie

    with reporting():
        model = Wsabie.load(model_path)
        # An argument is always text, but a label may be an integer. The string wins a tie.
        names = model._labels.names
        key = label if label in names else next((n for n in names if str(n) == label), label)
        neighbours = model.most_similar(key, topn=topn)
    output.write_table([("cosine", "label"), *((f"{c:6.3f}", name) for name, c in neighbours)])
