"""Writes models with PyTorch and onnx."""
import json
from pathlib import Path

import onnx
import safetensors.torch
import torch
from onnx import helper, numpy_helper

from ..sizes import Size, key
from .weights import main, matrices, weights


def modules(size: Size) -> dict[str, torch.Tensor]:
    return {f"net.{number}.weight": torch.from_numpy(matrix) for number, matrix in enumerate(matrices(size))}


def state_dict(size: Size) -> None:
    torch.save(modules(size), "model.pt")


def steps(size: Size) -> None:
    """Three checkpoints of a run."""
    state = modules(size)
    for step in 1, 2, 3:
        safetensors.torch.save_file(state, f"step-{step}.safetensors")
        state = {name: matrix * 1.01 for name, matrix in state.items()}


def adapter(size: Size) -> None:
    """For every matrix, of rank 16."""
    torch.manual_seed(0)
    shapes = {"A": (16, size.columns), "B": (size.rows, 16)}
    safetensors.torch.save_file({f"base_model.model.net.{number}.lora_{name}.weight": torch.randn(shape) / 10
                                 for number in range(size.tensors) for name, shape in shapes.items()},
                                "adapter_model.safetensors")
    Path("adapter_config.json").write_text(json.dumps({"peft_type": "LORA", "r": 16, "lora_alpha": 32}))


def onnx_file(size: Size) -> None:
    """A chain of Adds, each of one initializer."""
    nodes = [helper.make_node("Add", [f"sum{i}", key(i)], [f"sum{i + 1}"]) for i in range(size.tensors)]
    first, last = (helper.make_tensor_value_info(f"sum{i}", onnx.TensorProto.FLOAT, [size.rows, size.columns])
                   for i in (0, size.tensors))
    initializers = [numpy_helper.from_array(matrix, name) for name, matrix in weights(size).items()]
    graph = helper.make_graph(nodes, "chain", [first], [last], initializers)
    onnx.save(helper.make_model(graph), "model.onnx")


if __name__ == "__main__":
    main(state_dict, steps, adapter, onnx_file)
