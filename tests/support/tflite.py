"""TFLite models with what the converter of the fixtures does not write."""
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .flatbuffer import Table, build

TYPES = {"float32": 0, "float16": 1, "int32": 2, "uint8": 3, "string": 5, "int8": 9, "int4": 17}
CUSTOM = 32


def ints(*values: int) -> Any:
    return np.array(values, np.int32)


def channels(scales: Sequence[float], zero_points: Sequence[int], axis: int = 0) -> Table:
    return {2: np.array(scales, np.float32), 3: np.array(zero_points, np.int64), 6: axis}


def blocks(scales_tensor: int, size: int) -> Table:
    return {4: np.uint8(2), 5: {0: scales_tensor, 1: -1, 2: size}}


def tensor(name: str, dtype: str, shape: Sequence[int], data: Any = b"", *,
           quantization: Table | None = None, external: int = 0) -> Table:
    """Until `model` numbers it, its buffer is the data."""
    table = {0: ints(*shape), 1: np.uint8(TYPES[dtype]), 2: bytes(data), 3: name, 10: external}
    return table | ({4: quantization} if quantization else {})


def model(*subgraphs: Sequence[Table], ops: Iterable[int | str] = (), inputs: Sequence[int] = (),
          results: Sequence[int] = (), metadata: Mapping[str, bytes] | None = None,
          more: Table | None = None) -> bytes:
    """A subgraph is its tensors. The first runs each op, a builtin's code or a custom op's name, once."""
    buffers: list[Table] = [{}]

    def store(data: bytes) -> int:
        buffers.append({0: np.frombuffer(data, np.uint8)} if data else {})
        return len(buffers) - 1

    codes = [{0: np.int8(CUSTOM), 1: op} if isinstance(op, str) else {0: np.int8(min(op, 127)), 3: op}
             for op in ops]
    graphs: list[Table] = [{0: [one | {2: store(one[2])} for one in tensors]} for tensors in subgraphs]
    nodes = [{0: code, 1: ints(0, -1), 2: ints(*results)} for code in range(len(codes))]
    graphs[0] |= {1: ints(*inputs), 3: nodes}
    entries = [{0: name, 1: store(data)} for name, data in (metadata or {}).items()]
    return build({0: 3, 1: codes, 2: graphs, 4: buffers, 6: entries} | (more or {}), b"TFL3")


def external_buffers(file: str, ranges: Mapping[int, tuple[int, int]]) -> Table:
    """For `more`: an offset and a length by id."""
    return {8: [{0: file}],
            9: [{0: id, 1: 0, 2: np.uint64(at), 3: np.uint64(size)} for id, (at, size) in ranges.items()]}


def description(name: str, mean: float, labels: str) -> dict[str, bytes]:
    """For `metadata`: what the metadata tools say of an image classifier."""
    normalization = {0: np.uint8(1), 1: {0: np.float32([mean]), 1: np.float32([2])}}
    subgraph = {2: [{0: "image", 4: [normalization]}], 3: [{0: "scores", 6: [{0: labels}]}]}
    return {"TFLITE_METADATA": build({0: name, 3: [subgraph]}, b"M001")}


def rare_parts() -> bytes:
    tensors = [tensor("scales", "float16", [2, 2], np.float16([1, 2, 0.5, 4])),
               tensor("blocks", "int4", [2, 4], b"\x21\xf8\x07\x9c", quantization=blocks(0, 2)),
               tensor("far", "int8", [2], quantization=channels([1, 2], [0, 1]), external=7),
               tensor("", "uint8", [1], b"\1")]
    return model(tensors, ops=["Custom", 150], inputs=[2], metadata=description("net", 0.5, "labels.txt"),
                 more=external_buffers("model", {7: (4, 2)}))
