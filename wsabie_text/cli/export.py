"""`wsabie export`."""

import os

import click

from wsabie_text.cli.checks import same_file
from wsabie_text.cli.progress import reporting
from wsabie_text.escaping import printable
from wsabie_text.streams import check_writable, source_name


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option("--labels", metavar="FILE", help="Where to write the label vectors.")
@click.option("--words", metavar="FILE", help="Where to write the word vectors.")
@click.option("--binary", is_flag=True, help="Write the binary format, not text.")
def export(model_path: str, labels: str | None, words: str | None, binary: bool) -> None:
    """Write vectors in the word2vec format.

    White space in a key is percent-encoded, as in new%20york.
    """
    from wsabie_text import Wsabie
    from wsabie_text.loading import load_model

    targets = {name: path for name, path in (("lv", labels), ("wv", words)) if path is not None}
    if not targets:
        raise click.UsageError("give --labels FILE, --words FILE or both")
    if len({os.path.realpath(path) for path in targets.values()}) < len(targets):
        raise ValueError("--labels and --words are one file; give each its own")
    for path in targets.values():
        check_writable(path)
        if same_file(model_path, path):
            raise ValueError(f"{source_name(path)} is the model itself; give another path")
    with reporting():
        model = load_model(model_path)
        if words is not None and not isinstance(model, Wsabie):
            raise ValueError("a model with a neural encoder has no word vectors; leave --words out")
        for name, path in targets.items():
            vectors = getattr(model, name)
            vectors.save_word2vec_format(path, binary=binary)
            count = len(vectors.key_to_index)  # retired labels have rows, but no keys
            click.echo(f"Saved {printable(source_name(path))}: {count:,} vectors.", err=True)
