"""The jobs as a user of PyTorch, gguf and ggml does them."""
import ctypes

import gguf
import numpy as np
import safetensors.torch
import torch
from torch.distributed.checkpoint.format_utils import dcp_to_torch_save

from .worker import Answer, serve


def convert(source: str, target: str) -> None:
    safetensors.torch.save_file(torch.load(source, weights_only=True), target)


def merge(base: str, adapter: str, target: str) -> None:
    state = safetensors.torch.load_file(base)
    factors = safetensors.torch.load_file(f"{adapter}/adapter_model.safetensors")
    for name, weight in state.items():
        module = "base_model.model." + name.removesuffix(".weight")
        state[name] = weight.addmm(factors[f"{module}.lora_B.weight"], factors[f"{module}.lora_A.weight"],
                                   alpha=2)
    safetensors.torch.save_file(state, target)


def average(target: str, *sources: str) -> None:
    states = [safetensors.torch.load_file(source) for source in sources]
    safetensors.torch.save_file({name: (sum(state[name].double() for state in states) / len(states)).float()
                                 for name in states[0]}, target)


def consolidate(source: str, folder: str) -> Answer:
    """Once the clock has stopped, the result is converted, so that it can be compared with ours."""
    dcp_to_torch_save(source, f"{folder}/model.pt")
    return lambda: convert(f"{folder}/model.pt", f"{folder}/model.safetensors")


def dequantize(source: str, folder: str) -> None:
    for tensor in gguf.GGUFReader(source).tensors:
        np.save(f"{folder}/{tensor.name}.npy", gguf.dequantize(tensor.data, tensor.tensor_type))


def dequantize_with_ggml(source: str, folder: str, library: str) -> None:
    decode = ctypes.CDLL(library).dequantize_row_q4_K
    decode.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64
    for tensor in gguf.GGUFReader(source).tensors:
        values = np.empty(tensor.shape[::-1], np.float32)
        decode(tensor.data.ctypes.data, values.ctypes.data, values.size)
        np.save(f"{folder}/{tensor.name}.npy", values)


if __name__ == "__main__":
    serve(convert, merge, average, consolidate, dequantize, dequantize_with_ggml)
