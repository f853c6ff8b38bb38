"""`wsabie tune`."""

from typing import Any

import click

from wsabie_text.cli import output
from wsabie_text.cli.train import train_and_save, training_options


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@training_options
@click.option("--time", metavar="SPAN", help="The budget, such as 90s or 1h (default 5m).")
@click.option("--metric", metavar="NAME", help="The figure to raise (default ndcg@5 or micro_f1).")
def tune(**options: Any) -> None:
    """Search for better settings, then train a model.

    Takes the files and most options of `wsabie train`. Options that you give are not searched.
    """
    from wsabie_text import tuning

    model = train_and_save(tuning.tune, steps=tuning.logger, **options)
    event = (model.lifecycle_events or [])[-1]
    output.write_table(
        [
            ("metric", event["metric"]),
            ("trials", event["trials"]),
            ("default score", f"{event['default_score']:.4f}"),
            ("chosen score", f"{event['score']:.4f}"),
        ]
    )
    if event["settings"]:
        output.write("\nChosen settings:")
        output.write_table(event["settings"].items(), indent="  ")
    else:
        output.write("\nNo trial beat the defaults, so the model has them.")
