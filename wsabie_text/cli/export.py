"""`wsabie export`."""

import os

import click

from wsabie_text._runtime.escaping import printable
from wsabie_text._runtime.streams import source_name
from wsabie_text.cli.output import amount
from wsabie_text.cli.progress import reporting
from wsabie_text.cli.targets import check_apart, check_target


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option("--label-vectors", "labels", metavar="FILE", help="Where to write the labels.")
@click.option("--word-vectors", "words", metavar="FILE", help="Where to write the words.")
@click.option("--binary", is_flag=True, help="Write the binary format, not text.")
def export(model_path: str, labels: str | None, words: str | None, binary: bool) -> None:
    """Write vectors in the word2vec format.

    White space in a key is percent-encoded, as in new%20york.
    """
    from wsabie_text import Wsabie
    from wsabie_text.loading import load_trained

    targets = {name: path for name, path in (("lv", labels), ("wv", words)) if path is not None}
    if not targets:
        raise click.UsageError("give --label-vectors FILE, --word-vectors FILE or both")
    if len({os.path.realpath(path) for path in targets.values()}) < len(targets):
        raise ValueError("--label-vectors and --word-vectors are one file; give each its own")
    for name, path in targets.items():
        option = "--label-vectors" if name == "lv" else "--word-vectors"
        check_apart(path, option, [model_path], "the model itself")
        check_target(path, option, for_model=False)
    with reporting():
        model = load_trained(model_path)
        if words is not None and not isinstance(model, Wsabie):
            raise ValueError(
                "a model with a trained encoder has no word vectors; leave --word-vectors out"
            )
        for name, path in targets.items():
            vectors = getattr(model, name)
            vectors.save_word2vec_format(path, binary=binary)
            count = amount(len(vectors.key_to_index), "vector")  # retired labels have no keys
            click.echo(f"Saved {printable(source_name(path))}: {count}.", err=True)
