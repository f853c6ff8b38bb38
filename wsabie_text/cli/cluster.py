"""The option `--scheduler`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

_ADDRESS = re.compile(r"(\w+://)?([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}")

scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Let the workers of this Dask cluster do it.",
)


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A client of the scheduler, or None without one."""
    if address is None:
        yield None
        return
    if not _ADDRESS.fullmatch(address):
        given = address.rpartition("@")[2].partition("?")[0]  # without credentials
        raise ValueError(f"--scheduler must be like tcp://127.0.0.1:8786, not {given!r}")
    import_module("wsabie_text.distributed")  # says what to install
    from distributed import Client

    with Client(address, set_as_default=False) as client:
        yield client
