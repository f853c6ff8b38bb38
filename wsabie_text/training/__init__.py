"""Making and changing a `Model`. `Wsabie` imports this only when it trains, by these names."""

from wsabie_text.training.centroids import measure_centroids
from wsabie_text.training.checkpoint import opened
from wsabie_text.training.engine import Engine
from wsabie_text.training.fit import Run
from wsabie_text.training.planning import Plan
from wsabie_text.training.pretrained import checked_vectors
from wsabie_text.training.sources import Source
from wsabie_text.training.updating.growth import widened
from wsabie_text.training.updating.rejection import with_noted, with_rejections
from wsabie_text.training.updating.relabel import trainable

__all__ = [
    "Engine",
    "Plan",
    "Run",
    "Source",
    "checked_vectors",
    "measure_centroids",
    "opened",
    "trainable",
    "widened",
    "with_noted",
    "with_rejections",
]
