"""Writes models with PyTorch and onnx."""
import onnx
import torch
from onnx import helper, numpy_helper

from ..sizes import Size, key
from .weights import main, matrices, weights


def state_dict(size: Size) -> None:
    torch.save({f"net.{number}.weight": torch.from_numpy(matrix)
                for number, matrix in enumerate(matrices(size))}, "model.pt")


def onnx_file(size: Size) -> None:
    """A chain of Adds, each of one initializer."""
    nodes = [helper.make_node("Add", [f"sum{i}", key(i)], [f"sum{i + 1}"]) for i in range(size.tensors)]
    first, last = (helper.make_tensor_value_info(f"sum{i}", onnx.TensorProto.FLOAT, [size.rows, size.columns])
                   for i in (0, size.tensors))
    initializers = [numpy_helper.from_array(matrix, name) for name, matrix in weights(size).items()]
    graph = helper.make_graph(nodes, "chain", [first], [last], initializers)
    onnx.save(helper.make_model(graph), "model.onnx")


if __name__ == "__main__":
    main(state_dict, onnx_file)
