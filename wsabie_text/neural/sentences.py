"""`SentenceEncoder`: a pretrained transformer that makes one vector of a text."""

import json
import os
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from wsabie_text._runtime.checks import DocumentTypeError, checked_integer
from wsabie_text._runtime.spelling import spell_checked
from wsabie_text._runtime.streams import source_name
from wsabie_text.neural import pretrained


def as_text(item: Any) -> str:
    if isinstance(item, str):
        return item
    if isinstance(item, list | tuple) and all(isinstance(token, str) for token in item):
        return " ".join(item)
    raise DocumentTypeError(f"expected text or a list of tokens, not {item!r:.60}")


class SentenceEncoder(torch.nn.Module):
    """A Hugging Face model as an encoder: a list of texts in, vectors of length 1 out.

    It follows the pooling and default prompt of the model's sentence-transformers configuration,
    or else takes the mean. The weights must be safetensors, and no code that comes with a model
    is run.

    Parameters
    ----------
    name_or_folder : str or path
        A folder, or a name on the Hugging Face Hub, from which the model is downloaded.
    frozen : bool
        Keep the pretrained weights. Otherwise all but the table of token vectors are trained.
    max_length : int, optional
        Read only so many tokens of a text. By default the model's own limit.
    """

    _prompt, _unpooled = "", 0  # of an encoder that an earlier release pickled

    @spell_checked
    def __init__(
        self,
        name_or_folder: str | os.PathLike[str],
        *,
        frozen: bool = False,
        max_length: int | None = None,
    ) -> None:
        if not isinstance(name_or_folder, str | os.PathLike):
            raise TypeError(f"expected a model's name or folder, not {name_or_folder!r:.60}")
        if not isinstance(frozen, bool):
            raise TypeError(f"frozen must be True or False, not {frozen!r}")
        if max_length is not None:
            max_length = checked_integer("max_length", max_length, 3)
        name = os.path.expanduser(name_or_folder)
        if source_name(name) != name:
            raise ValueError(f"{source_name(name)}: give a model's folder or its Hub name")
        parts = pretrained.fetch(name, max_length)
        # A saved model should not tell where its folder was.
        shown = os.path.basename(os.path.abspath(name)) if os.path.isdir(name) else name
        self._assemble(shown, frozen, parts)

    def _assemble(self, name: str, frozen: bool, parts: pretrained.Parts) -> None:
        super().__init__()
        self._name, self._frozen = name, frozen
        self._transformer, self._tokenizer, self._pooling, self._length = parts[:4]
        self._lower_case, self._prompt, self._unpooled = parts[4:]
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(self._length)
        table = self._transformer.get_input_embeddings()
        if max(self._tokenizer.get_vocab().values(), default=0) >= len(table.weight):
            raise ValueError(f"{name}: its tokenizer has tokens that its weights lack")
        self.requires_grad_(not frozen)
        # The table is often most of the weights, and a batch teaches only a few of its rows.
        table.requires_grad_(False)
        self.eval()

    def _tokens(self, texts: Sequence[Any]) -> list[list[int]]:
        if isinstance(texts, str):
            raise TypeError("expected a list of texts; put a single one in a list too")
        # The tokenizer refuses half of a surrogate pair.
        plain = [(self._prompt + as_text(text)).encode(errors="replace").decode() for text in texts]
        found = map(self._tokenizer.encode, map(str.lower, plain) if self._lower_case else plain)
        return [encoding.ids or [0] for encoding in found]

    def forward(self, texts: Sequence[str]) -> Tensor:
        """One row for each text."""
        tokens, device = self._tokens(texts), self._transformer.device
        lengths = torch.tensor([len(ids) for ids in tokens], device=device)
        longest = max(map(len, tokens))
        padding = getattr(self._transformer.config, "pad_token_id", None) or 0
        ids = torch.tensor(
            [row + [padding] * (longest - len(row)) for row in tokens], device=device
        )
        places = torch.arange(longest, device=device)
        mask = places < lengths[:, None]
        states = self._transformer(input_ids=ids, attention_mask=mask.long())[0]
        # A text that adds no token to the prompt still has one to pool.
        mask = mask & (places >= (lengths[:, None] - 1).clamp(max=self._unpooled))
        return functional.normalize(torch.cat([_pool(m, states, mask) for m in self._pooling], 1))

    def _dump(self) -> tuple[dict[str, Any], str]:
        """All but the weights: the fields for a model file, and the tokenizer."""
        config = json.loads(self._transformer.config.to_json_string(use_diff=False))
        meta = {
            "name": self._name,
            "frozen": self._frozen,
            "config": pretrained.portable(config),
            "pooling": self._pooling,
            "max_length": self._length,
            "lower_case": self._lower_case,
            "prompt": self._prompt,
            "unpooled": self._unpooled,
        }
        return meta, self._tokenizer.to_str()

    @classmethod
    def _restore(cls, meta: dict[str, Any], tokenizer: str, numbers: int) -> "SentenceEncoder":
        built = pretrained.rebuild(meta["config"], tokenizer, numbers)
        positions = getattr(built[0].config, "max_position_embeddings", None) or 0
        if 0 < positions < meta["max_length"]:
            raise ValueError(f"max_length is over the encoder's {positions} positions")
        reading = meta["pooling"], meta["max_length"], meta["lower_case"]
        parts = pretrained.Parts(*built, *reading, meta.get("prompt", ""), meta.get("unpooled", 0))
        encoder = cls.__new__(cls)
        encoder._assemble(meta["name"], meta["frozen"], parts)
        return encoder


def _pool(mode: str, states: Tensor, mask: Tensor) -> Tensor:
    places = mask * torch.arange(1, mask.shape[1] + 1, device=mask.device)
    if mode in ("cls", "lasttoken"):
        chosen = (mask.long() if mode == "cls" else places).argmax(1)
        return states[torch.arange(len(states), device=mask.device), chosen]
    if mode == "max":
        return states.masked_fill(~mask[..., None], -torch.inf).amax(1)
    weights = (places if mode == "weightedmean" else mask).to(states.dtype)
    total = weights.sum(1, keepdim=True)
    divisor = total.sqrt() if mode == "mean_sqrt_len_tokens" else total
    return (states * weights[..., None]).sum(1) / divisor
