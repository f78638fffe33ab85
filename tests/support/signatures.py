"""Builds SavedModels around one signature, for the tests of what follows it through its graph."""
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import wire
from .graph import (attr_function, attr_int, attr_list, attr_shape, attr_string, attr_type, const, function,
                    graph_def, node, placeholder)
from .programs import smtool
from .saved_model import PREDICT, meta_graph, signature, tensor_info, write_saved_model
from .tensor import Shape

Type = tuple[str, Shape]
VECTOR: Type = ("float32", [-1])
STRINGS: Type = ("string", [-1])


def write_model(base: Path, nodes: Iterable[bytes], functions: Sequence[bytes] = (), *,
                inputs: Mapping[str, Type] | None = None, outputs: Mapping[str, Type] | None = None,
                method: str = PREDICT, variables: Mapping[str, Any] | None = None, **options: Any) -> Path:
    """Version 1 below `base`, which is returned. By default the placeholder x goes to the node y."""
    inputs = {"x": VECTOR} if inputs is None else inputs
    sides = [{key: tensor_info(f"{key}:0", *type_) for key, type_ in side.items()}
             for side in (inputs, outputs or {"y": VECTOR})]
    graph = graph_def([*(placeholder(key, *type_) for key, type_ in inputs.items()), *nodes], functions)
    signatures = {"serving_default": signature(sides[0], sides[1], method)}
    write_saved_model(base / "1", meta_graph(graph, signatures=signatures, **options), variables=variables)
    return base


def read(base: Path, name: str) -> str:
    return smtool("cat", base / "1", f"signatures/serving_default/{name}").stdout


def call(name: str, callee: str, *inputs: str) -> bytes:
    return node(name, "StatefulPartitionedCall", inputs, f=attr_function(callee))


def body(name: str, arguments: str, nodes: Iterable[bytes], *results: str) -> bytes:
    """A function. The walk takes no notice of the types of its arguments."""
    returns = {f"result{number}": result for number, result in enumerate(results)}
    return function(name, nodes, inputs=dict.fromkeys(arguments.split(), "float32"),
                    outputs=dict.fromkeys(returns, "float32"), returns=returns)


def handle(name: str, shape: Shape = ()) -> bytes:
    return node(name, "VarHandleOp", dtype=attr_type("float32"), shape=attr_shape(shape),
                shared_name=attr_string(name))


def strings(name: str, *values: str) -> bytes:
    return const(name, np.array([value.encode() for value in values], object), "packed")


def restore_op(*names: str) -> list[bytes]:
    """What saver_def() names: it restores each of these handles from the key of the same name."""
    assigns = [node(f"save/{name}", "AssignVariableOp", [name, f"save/RestoreV2:{number}"])
               for number, name in enumerate(names)]
    return [strings("save/Const", "model"), strings("save/keys", *names), *assigns,
            node("save/RestoreV2", "RestoreV2", ["save/Const", "save/keys"]),
            node("save/restore_all", "NoOp", [f"^save/{name}" for name in names])]


def parser(name: str, source: str, *, fixed: Mapping[str, tuple[str, Shape, bool]] | None = None,
           varlen: Mapping[str, str] | None = None, ragged: Mapping[str, str] | None = None) -> list[bytes]:
    """A ParseExampleV2. A fixed feature is a dtype, a shape and whether it is required."""
    dense, sparse, uneven = fixed or {}, varlen or {}, ragged or {}
    constants = {"names": [], "sparse": [*sparse], "dense": [*dense], "ragged": [*uneven]}
    defaults = {f"{name}/default/{key}": np.zeros(0 if is_required else 1, "f4")
                for key, (_, _, is_required) in dense.items()}
    return [*(strings(f"{name}/{part}", *keys) for part, keys in constants.items()),
            *map(const, defaults, defaults.values()),
            node(name, "ParseExampleV2", [source, *(f"{name}/{part}" for part in constants), *defaults],
                 num_sparse=attr_int(len(sparse)), sparse_types=attr_list(*map(attr_type, sparse.values())),
                 Tdense=attr_list(*(attr_type(dtype) for dtype, _, _ in dense.values())),
                 dense_shapes=attr_list(*(attr_shape(shape) for _, shape, _ in dense.values())),
                 ragged_value_types=attr_list(*map(attr_type, uneven.values())))]


def example(**lists: bytes) -> bytes:
    """A tf.Example, from each key's encoded Feature."""
    return wire.delimited(1, wire.mapping(1, lists))
