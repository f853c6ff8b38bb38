"""`wsabie compress`."""

import os

import click

from wsabie_text._runtime.escaping import printable
from wsabie_text._runtime.streams import local_path, source_name
from wsabie_text.cli.progress import reporting
from wsabie_text.cli.targets import check_target, same_file


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option("-o", "--output", metavar="SMALL", required=True, help="Where to save the copy.")
def compress(model_path: str, output: str) -> None:
    """Write a much smaller copy of a model.

    The copy tags almost as well, but cannot be trained further.
    """
    from wsabie_text.loading import load_to_change

    check_target(output, "--output", for_model=True)
    if same_file(model_path, output):
        raise ValueError(
            f"{source_name(output)} is the model itself, and a compressed copy cannot be trained; "
            "give --output another path"
        )
    with reporting():
        load_to_change(model_path, "compressed").compress().save(output)
    before, after = _size(model_path), _size(output)
    sizes = f": {after / 1e6:.3g} MB, from {before / 1e6:.4g} MB" if before and after else ""
    click.echo(f"Saved {printable(source_name(output))}{sizes}.", err=True)


def _size(location: str) -> int:
    path = local_path(location)
    return os.path.getsize(path) if path else 0
