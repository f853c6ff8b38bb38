"""A Hugging Face transformer from a name, a folder or a model file. No code in them is run."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import torch

from wsabie_text._runtime.extras import needed

if TYPE_CHECKING:
    from tokenizers import Tokenizer

logger = logging.getLogger(__name__)

# As sentence-transformers names them, in its newer configurations and in its older ones.
POOLINGS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
_USUAL_LENGTH = 512  # tokens, where the model sets no lower limit
_FETCHING = ("auto_map", "_implementation", "_implementation_internal", "quantization_config")


class Parts(NamedTuple):
    transformer: Any
    tokenizer: "Tokenizer"
    pooling: list[str]
    max_length: int
    lower_case: bool
    prompt: str  # put before every text
    unpooled: int  # tokens at the start, of the prompt, that the pooling leaves out


def _transformers() -> Any:
    return needed("transformers", "neural", "a sentence encoder")


@contextmanager
def _without_bars() -> Iterator[None]:
    switch = _transformers().utils.logging
    shown = switch.is_progress_bar_enabled()
    switch.disable_progress_bar()
    try:
        yield
    finally:
        if shown:
            switch.enable_progress_bar()


def _builder(config: Any) -> Any:
    """Of an encoder and decoder, such as T5, this builds only the encoder."""
    library = _transformers()
    known = type(config) in library.MODEL_FOR_TEXT_ENCODING_MAPPING
    return library.AutoModelForTextEncoding if known else library.AutoModel


def fetch(name: str, max_length: int | None) -> Parts:
    """The model in this folder, or of this name on the Hugging Face Hub."""
    library = _transformers()
    if not os.path.isdir(name) and (os.path.isabs(name) or name.startswith(".")):
        raise ValueError(f"{name}: there is no such folder; give a model's folder or its Hub name")
    try:
        with _without_bars(), torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)  # for layers that the checkpoint leaves out
            config = library.AutoConfig.from_pretrained(name, trust_remote_code=False)
            _require_safetensors(name, config)
            safely = {"trust_remote_code": False, "use_safetensors": True, "dtype": torch.float32}
            transformer, report = _builder(config).from_pretrained(
                name, output_loading_info=True, **safely
            )
            tokenizer = library.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            (pooling, pools_prompt), prompt = _pooling(name), _prompt(name)
            options = _json(name, "sentence_bert_config.json") or {}
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # the libraries behind transformers have error classes of their own
        raise ValueError(
            f"{name}: cannot load it as a sentence encoder ({_first_line(error)}); give the folder "
            "or Hub name (OWNER/MODEL) of a model that has safetensors weights and needs no code "
            "of its own"
        ) from error
    if lacking := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise ValueError(f"{name}: its weights lack {lacking[0]}; get a whole copy of the model")
    backend = getattr(tokenizer, "backend_tokenizer", None)
    if backend is None or len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise ValueError(f"{name}: it has no usable tokenizer; add the model's tokenizer.json")
    positions = getattr(config, "max_position_embeddings", None) or tokenizer.model_max_length
    most = min(tokenizer.model_max_length, positions) if positions > 0 else _USUAL_LENGTH
    if max_length is not None and max_length > most:
        raise ValueError(f"max_length must be at most {most} for {name}, not {max_length}")
    length = max_length or min(options.get("max_seq_length") or _USUAL_LENGTH, most)
    lower_case, taken = bool(options.get("do_lower_case")), 0
    if prompt:
        ids = tokenizer(prompt.lower() if lower_case else prompt)["input_ids"]
        if len(ids) >= length:
            raise ValueError(f"max_length must be over {len(ids)} for {name}, to hold its prompt")
        if ids and not pools_prompt:
            taken = len(ids) - (ids[-1] in tokenizer.all_special_ids)
    return Parts(transformer, backend, pooling, length, lower_case, prompt, taken)


def _require_safetensors(name: str, config: Any) -> None:
    """Otherwise transformers would ask an outside service to convert a Hub model's weights."""
    own = getattr(config, "transformers_weights", None)
    files = [own] if own else ["model.safetensors", "model.safetensors.index.json"]
    if not any(f.endswith((".safetensors", ".index.json")) and _path(name, f) for f in files):
        raise ValueError("found no safetensors weights")


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _path(name: str, file: str) -> Path | None:
    """One of the model's files, or None if it has no such file."""
    from huggingface_hub import errors, hf_hub_download

    try:
        path = Path(name, file) if os.path.isdir(name) else Path(hf_hub_download(name, file))
    except errors.LocalEntryNotFoundError:
        logger.warning("%s: cannot reach the Hub, so it is taken to have no %s", name, file)
        return None
    except errors.EntryNotFoundError:
        return None
    return path if path.is_file() else None


def _json(name: str, file: str) -> Any:
    return json.loads(path.read_text("utf-8")) if (path := _path(name, file)) else None


def _prompt(name: str) -> str:
    config = _json(name, "config_sentence_transformers.json") or {}
    if (chosen := config.get("default_prompt_name")) is None:
        return ""
    # sentence-transformers always has these two, empty unless the model sets them.
    prompts = {"query": "", "document": ""} | (config.get("prompts") or {})
    if chosen not in prompts or not isinstance(prompts[chosen], str | None):
        raise ValueError(f"its default prompt {chosen!r:.60} is not a text among its prompts")
    return prompts[chosen] or ""


def _pooling(name: str) -> tuple[list[str], bool]:
    """The modes, and whether they take in the tokens of a prompt."""
    modes, pools_prompt = ["mean"], True
    for module in _json(name, "modules.json") or ():
        kind = module["type"].rpartition(".")[2]
        if kind == "Pooling":
            if not (config := _json(name, f"{module['path']}/config.json")):
                raise ValueError(f"{module['path']}/config.json is missing")
            found = config.get("pooling_mode") or [m for m, k in POOLINGS.items() if config.get(k)]
            modes = [found] if isinstance(found, str) else found
            pools_prompt = bool(config.get("include_prompt", True))
        elif kind not in ("Transformer", "Normalize"):
            logger.warning("%s: left out its %s layer, and used the pooled vectors", name, kind)
    if not modes or not set(modes) <= POOLINGS.keys():
        raise ValueError(f"its pooling is {modes}, not among {', '.join(POOLINGS)}")
    return modes, pools_prompt


def portable(config: Any) -> Any:
    """A configuration without local paths, and without the entries that can fetch code."""
    if not isinstance(config, dict):
        return config
    barred = (*_FETCHING, "_name_or_path")
    return {key: portable(value) for key, value in config.items() if not key.endswith(barred)}


def rebuild(config: dict[str, Any], tokenizer: str, numbers: int) -> tuple[Any, "Tokenizer"]:
    """A tokenizer, and an untrained transformer that the file has `numbers` weights for."""
    library = _transformers()
    from tokenizers import Tokenizer

    if config != portable(config):
        raise ValueError("the encoder's configuration asks for code from elsewhere")
    if config.get("model_type") not in library.CONFIG_MAPPING:
        raise ValueError(
            f"this release of transformers has no model type {config.get('model_type')!r:.60}"
        )
    try:
        built = library.CONFIG_MAPPING[config["model_type"]].from_dict(dict(config))
        if type(built) not in library.MODEL_FOR_TEXT_ENCODING_MAPPING and built.sub_configs:
            raise ValueError("it is not a text encoder")
        if getattr(built, "num_hidden_layers", 0) > 1000:
            raise ValueError("it has over 1,000 layers")
        options = {"trust_remote_code": False, "dtype": torch.float32}
        with torch.device("meta"):  # which takes no memory, whatever sizes the file claims
            plan = _builder(built).from_config(built, **options)
        if sum(weights.numel() for weights in plan.parameters()) > numbers:
            raise ValueError("it has more weights than the file")
        with torch.random.fork_rng([]):
            return _builder(built).from_config(built, **options), Tokenizer.from_str(tokenizer)
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        raise ValueError(f"its encoder cannot be built ({_first_line(error)})") from error
