"""Write the large benchmark models with real TensorFlow 2.18: make_large_models.py OUT."""
import os
import sys
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2


def save(folder: str, tensors: dict[str, Any]) -> None:
    os.makedirs(folder, exist_ok=True)
    tf.raw_ops.SaveV2(prefix=f"{folder}/model", tensor_names=list(tensors),
                      shape_and_slices=[""] * len(tensors), tensors=list(tensors.values()))


def gibibyte_pair() -> None:
    rng = np.random.default_rng(0)
    weights = {f"layer{i:02d}/kernel": rng.standard_normal((4096, 2048), np.float32) for i in range(32)}
    save("gib", weights)
    weights["layer17/kernel"][5, 7] += 1
    save("gib-tuned", weights)


def many_keys() -> None:
    save("keys-100000", {f"block{i % 500:03d}/w{i}": np.full(16, i, np.float32) for i in range(100_000)})


def large_graph() -> None:
    model = saved_model_pb2.SavedModel(saved_model_schema_version=1)
    graph = model.meta_graphs.add()
    graph.meta_info_def.tags.append("serve")
    for i in range(500_000):
        node = graph.graph_def.node.add(name=f"scope{i % 1000}/inner/op_{i}", op="AddV2",
                                        input=[f"scope{(i - 1) % 1000}/inner/op_{i - 1}"] * 2)
        node.attr["T"].type = 1
        node.attr["_output_shapes"].list.shape.add().dim.add(size=i)
    tensor = graph.signature_def["serving_default"].inputs["x"]
    tensor.name, tensor.dtype = "scope0/inner/op_0:0", 1
    os.makedirs("graph", exist_ok=True)
    with open("graph/saved_model.pb", "wb") as file:
        file.write(model.SerializeToString())


if __name__ == "__main__":
    os.makedirs(sys.argv[1], exist_ok=True)
    os.chdir(sys.argv[1])
    gibibyte_pair()
    many_keys()
    large_graph()
