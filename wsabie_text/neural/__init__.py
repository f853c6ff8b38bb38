"""A network in place of WSABIE's linear map. Only this package imports PyTorch.

`tagger` is the face. `fit` reads a corpus into `documents`, runs the `loop` on a `network`, and
gives a `model`, whose file `saving` writes and checks. `sentences` is a ready network for text.
"""

from importlib.util import find_spec

if not find_spec("torch"):
    raise ImportError(
        'a neural encoder needs PyTorch, which the extra "neural" installs; '
        'run pip install ".[neural]" in the checkout'
    )

from wsabie_text.neural.loss import WarpLoss
from wsabie_text.neural.sentences import SentenceEncoder
from wsabie_text.neural.tagger import NeuralTagger

__all__ = ["NeuralTagger", "SentenceEncoder", "WarpLoss"]
