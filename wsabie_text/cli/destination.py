"""Where a command's table goes: to standard output, or to the file that -o names."""

from collections.abc import Iterable
from typing import NamedTuple

import click

from wsabie_text._runtime.escaping import printable
from wsabie_text._runtime.streams import content_extension, source_name
from wsabie_text.cli import output
from wsabie_text.cli.targets import check_apart, check_result
from wsabie_text.formats import writing


class Destination(NamedTuple):
    path: str | None  # None for standard output
    kind: str  # one of `writing.kind_of`, or of --output-format

    def write_table(self, table: writing.Table) -> None:
        if self.path is None:
            output.write_lines(writing.lines(table, self.kind))
        else:
            writing.write_table(self.path, table, self.kind)

    def write_lines(self, lines: Iterable[str]) -> None:
        if self.path is None:
            output.write_lines(lines)
        else:
            writing.write_lines(self.path, lines)

    def say_saved(self, what: str) -> None:
        if self.path is not None:
            click.echo(f"Saved {printable(source_name(self.path))}: {what}.", err=True)


def destination(
    out: str | None, kind: str | None, usual: str, model_path: str, *, keeps_columns: bool = False
) -> Destination:
    """Check -o and --output-format before the work. `usual` is the kind for standard output."""
    if out is None or out == "-":
        return Destination(None, kind or usual)
    check_apart(out, "--output", [model_path], "the model itself")
    check_result(out, keeps_columns=keeps_columns)
    if kind is not None and content_extension(out) in (".xlsx", ".parquet"):
        raise click.UsageError("the extension of OUT names its format; leave --output-format out")
    return Destination(out, kind or writing.kind_of(out))
