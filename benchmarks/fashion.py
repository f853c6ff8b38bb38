"""Fashion-MNIST, from Debian's `dataset-fashion-mnist`: its images and their ResNet-18 features.

Run alone, it fills the cache of features that `images.py` reads.
"""

import argparse
import gzip
import os
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.nn import functional

DEFAULT_DATA = Path("/usr/share/datasets/fashion-mnist")
DEFAULT_CACHE = Path.home() / ".cache/wsabie/fashion"
FEATURED = {"train": 12_000, "test": 10_000}  # the first images of each part
SIDE = 64  # pixels; the 224 that the network was trained on cost twelve times as much


def images(part: str, data: Path) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 28, 28) bytes and the n class numbers of "train" or "test"."""

    def read(name: str, header: int) -> np.ndarray:
        path = data / f"{'t10k' if part == 'test' else part}-{name}-ubyte.gz"
        if not path.exists():
            raise SystemExit(f"{path} is missing: install dataset-fashion-mnist, or give --data")
        return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)

    return read("images-idx3", 16).reshape(-1, 28, 28), read("labels-idx1", 8).astype(np.int64)


def resnet18(weights: dict[str, torch.Tensor], x: torch.Tensor) -> torch.Tensor:
    """The network up to its pooled features. Written out because timm needs torchvision."""

    def layer(x: torch.Tensor, convolution: str, norm: str, stride: int = 1) -> torch.Tensor:
        kernel = weights[f"{convolution}.weight"]
        x = functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        names = "running_mean", "running_var", "weight", "bias"
        return functional.batch_norm(x, *(weights[f"{norm}.{name}"] for name in names))

    x = functional.max_pool2d(layer(x, "conv1", "bn1", 2).relu(), 3, stride=2, padding=1)
    for block in (f"layer{stage}.{place}" for stage in range(1, 5) for place in range(2)):
        shrinks = f"{block}.downsample.0.weight" in weights
        y = layer(x, f"{block}.conv1", f"{block}.bn1", 2 if shrinks else 1).relu()
        if shrinks:
            x = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        x = (x + layer(y, f"{block}.conv2", f"{block}.bn2")).relu()
    return x.mean((2, 3))


@torch.inference_mode()
def embed(pixels: np.ndarray) -> np.ndarray:
    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    imagenet = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    mean, deviation = imagenet[..., None, None]
    rows = []
    for batch in torch.tensor(pixels).split(100):
        x = functional.interpolate(batch[:, None] / 255, SIDE, mode="bicubic").clamp(0, 1)
        x = ((x - mean) / deviation).contiguous(memory_format=torch.channels_last)
        rows.append(resnet18(weights, x))
    return torch.cat(rows).numpy()


def features(part: str, data: Path, cache: Path) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 512) features and the n class numbers of "train" or "test"."""
    vectors, labels = cache / f"{part}-features.npy", cache / f"{part}-labels.npy"
    if not (vectors.exists() and labels.exists()):
        pixels, classes = (array[: FEATURED[part]] for array in images(part, data))
        cache.mkdir(parents=True, exist_ok=True)
        np.save(labels, classes)
        np.save(unfinished := cache / f"{part}-unfinished.npy", embed(pixels))
        os.replace(unfinished, vectors)
    return np.load(vectors), np.load(labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--cache", type=Path, default=DEFAULT_CACHE)
    options = parser.parse_args()
    for part in FEATURED:
        print(part, features(part, options.data, options.cache)[0].shape, flush=True)


if __name__ == "__main__":
    main()
