"""Writes models with PyTorch, onnx and gguf."""
import json
import tempfile
from pathlib import Path

import gguf
import numpy as np
import onnx
import safetensors.torch
import torch
import torch.distributed.checkpoint
from onnx import helper, numpy_helper
from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh

from ..sizes import Size, key
from .weights import main, matrices, weights

RANKS = 4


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


def save_as_rank(rank: int, size: Size, axis: int, meeting_place: str) -> None:
    torch.distributed.init_process_group("gloo", f"file://{meeting_place}/store", rank=rank, world_size=RANKS)
    mesh = init_device_mesh("cpu", (RANKS,))
    state = {name: distribute_tensor(matrix, mesh, [Shard(axis)]) for name, matrix in modules(size).items()}
    torch.distributed.checkpoint.save(state, checkpoint_id=".")
    torch.distributed.destroy_process_group()


def save_distributed(size: Size, axis: int) -> None:
    with tempfile.TemporaryDirectory() as meeting_place:
        torch.multiprocessing.spawn(save_as_rank, (size, axis, meeting_place), RANKS)


def dcp_by_rows(size: Size) -> None:
    save_distributed(size, 0)


def dcp_by_columns(size: Size) -> None:
    save_distributed(size, 1)


def q4_k(size: Size) -> None:
    """gguf cannot quantize to this type, so the blocks are random, but for their two float16 scales."""
    kind = gguf.GGMLQuantizationType.Q4_K
    block_elements, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    generator = np.random.default_rng(0)
    writer = gguf.GGUFWriter("model.gguf", "llama")
    for number in range(size.tensors):
        blocks = generator.integers(0, 256, (size.elements // block_elements, block_bytes), np.uint8)
        blocks[:, :4] = (generator.random((len(blocks), 2)) / 1000).astype(np.float16).view(np.uint8)
        writer.add_tensor(f"blk.{number}.ffn_up.weight", blocks.reshape(size.rows, -1), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def onnx_file(size: Size) -> None:
    """A chain of Adds, each of one initializer."""
    nodes = [helper.make_node("Add", [f"sum{i}", key(i)], [f"sum{i + 1}"]) for i in range(size.tensors)]
    first, last = (helper.make_tensor_value_info(f"sum{i}", onnx.TensorProto.FLOAT, [size.rows, size.columns])
                   for i in (0, size.tensors))
    initializers = [numpy_helper.from_array(matrix, name) for name, matrix in weights(size).items()]
    graph = helper.make_graph(nodes, "chain", [first], [last], initializers)
    onnx.save(helper.make_model(graph), "model.onnx")


if __name__ == "__main__":
    main(state_dict, steps, adapter, dcp_by_rows, dcp_by_columns, q4_k, onnx_file)
