"""`wsabie edit`."""

import click

from wsabie_text._runtime.escaping import printable
from wsabie_text._runtime.streams import source_name
from wsabie_text.cli.progress import reporting
from wsabie_text.cli.targets import check_target, same_file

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
    from wsabie_text.base import trained_model
    from wsabie_text.labels.names import aliases_of, given_vocabulary
    from wsabie_text.loading import load_to_change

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

        def named(argument: str) -> str | int:
            return trained_model(model).labels.meant_by(argument)

        if rename:
            model.rename_labels({named(old): new for old, new in rename})
        for label, into in merge:
            if sum(into == other for _, other in merge) == 1:
                # Or a typing error would only rename the label.
                trained_model(model).labels.id_of(named(into))
            model.merge_labels([named(label)], named(into))
        if retire:
            model.retire_labels([named(label) for label in retire])
        own, given = trained_model(model).labels, given_vocabulary(labels, model.info()["language"])
        known: set[str | int] = {*map(str, own.keys), *map(str, own.aliases())}
        # A model that was trained without the vocabulary may know a URI by its name.
        known |= {uri for name, uri in aliases_of(given).items() if name in known and uri}
        concepts = (c for c in (given or {}).values() if not c.retired and c.id not in known)
        new = [(concept.id, "\n".join(concept.names)) for concept in concepts]
        if new or add:
            model.add_labels(dict([*new, *add]))
        model.save(output)
    count = model.info()["labels"]
    click.echo(f"Saved {printable(source_name(output))}: {count:,} labels.", err=True)
