"""`wsabie edit`."""

from functools import partial

import click

from wsabie_text.cli.checks import label_called, load_to_change
from wsabie_text.cli.progress import reporting
from wsabie_text.cli.targets import check_target, same_file
from wsabie_text.escaping import printable
from wsabie_text.streams import source_name

Pairs = tuple[tuple[str, str], ...]


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option("-o", "--output", metavar="MODEL", required=True, help="Where to save; may be MODEL.")
@click.option("--rename", nargs=2, multiple=True, metavar="OLD NEW", help="Give another name.")
@click.option("--merge", nargs=2, multiple=True, metavar="LABEL INTO", help="Make two labels one.")
@click.option("--retire", multiple=True, metavar="LABEL", help="Never suggest this label again.")
@click.option("--add", nargs=2, multiple=True, metavar="LABEL TEXT", help="Add a described label.")
@click.option("--labels", metavar="VOCABULARY", help="Add its labels that the model lacks.")
def edit(
    model_path: str,
    output: str,
    rename: Pairs,
    merge: Pairs,
    retire: tuple[str, ...],
    add: Pairs,
    labels: str | None,
) -> None:
    """Change a model's labels, without training.

    Options may be repeated, and take effect in the order of this list.
    """
    from wsabie_text.features.names import aliases_of, read_label_texts

    if not (rename or merge or retire or add or labels):
        raise click.UsageError("give --rename, --merge, --retire, --add or --labels")
    for option, pairs in (("--rename", rename), ("--add", add)):
        if len(dict(pairs)) < len(pairs):
            raise click.UsageError(f"{option} is given the same label twice")
    if labels is not None and same_file(labels, output):
        raise ValueError(f"{source_name(output)} is the vocabulary; give --output another path")
    check_target(output, "--output", for_model=True)
    with reporting():
        model = load_to_change(model_path, "edited")
        named = partial(label_called, model)
        if rename:
            model.rename_labels({named(old): new for old, new in rename})
        for label, into in merge:
            if sum(into == other for _, other in merge) == 1:
                model._labels.id_of(named(into))  # or a typing error would only rename the label
            model.merge_labels([named(label)], named(into))
        if retire:
            model.retire_labels([named(label) for label in retire])
        texts = read_label_texts(labels, model._settings.language) or {}
        known: set[str | int] = {*map(str, model._labels.names), *map(str, model._built.aliases)}
        # A model that was trained without the vocabulary may know a URI by its name.
        known |= {uri for name, uri in aliases_of(texts).items() if name in known and uri}
        new = [(label, text) for label, text in texts.items() if text and label not in known]
        if new or add:
            model.add_labels(dict([*new, *add]))
        model.save(output)
    count = model._summary()["labels"]
    click.echo(f"Saved {printable(source_name(output))}: {count:,} labels.", err=True)
