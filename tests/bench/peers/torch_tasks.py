"""The jobs as a user of PyTorch does them."""
import safetensors.torch
import torch

from .worker import serve


def convert(source: str, target: str) -> None:
    safetensors.torch.save_file(torch.load(source, weights_only=True), target)


if __name__ == "__main__":
    serve(convert)
