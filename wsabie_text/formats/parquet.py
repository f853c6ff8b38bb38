"""Parquet files."""

from wsabie_text.formats.document import Format


class Parquet(Format):
    """The source is a `streams.Reader` at the start of the file."""

    title, unit = "Parquet", "row"
