"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

from wsabie_text.formats import FORMATS

_READING = [
    click.option(
        "--format",
        type=click.Choice(FORMATS),
        metavar="NAME",
        help=f"{', '.join(FORMATS)}. Detected if left out.",
    ),
    click.option(
        "--label-prefix", metavar="PREFIX", help="Marks a fastText label (default __label__)."
    ),
    click.option("--text-column", metavar="NAME", help="The JSON field that holds the text."),
    click.option("--tags-column", metavar="NAME", help="The JSON field that holds the tags."),
]
READING_NAMES = ("format", "label_prefix", "text_column", "tags_column")


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of `read_corpus` to a command."""
    for option in reversed(_READING):
        command = option(command)
    return command


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user set. The library owns every default."""
    return {name: value for name, value in options.items() if value is not None}
