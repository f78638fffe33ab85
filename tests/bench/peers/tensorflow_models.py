"""Writes models with TensorFlow 2.18 and the libraries that come with it."""
import json
import os
import subprocess
import zipfile
from pathlib import Path
from typing import Any

import flatbuffers
import h5py
import keras
import numpy as np
import safetensors.numpy
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.lite.python import schema_py_generated as lite

from ..sizes import FROZEN, JUMP_STEP, JUMPING, POISON_STEP, POISONED, RUN_STEPS, Size, key
from .weights import Weights, main, matrices, tuned_weights, weights


def save_checkpoint(tensors: Weights, prefix: str = "model") -> None:
    tf.raw_ops.SaveV2(prefix=f"./{prefix}", tensor_names=list(tensors), shape_and_slices=[""] * len(tensors),
                      tensors=list(tensors.values()))


def checkpoint(size: Size) -> None:
    save_checkpoint(weights(size))


def tuned_checkpoint(size: Size) -> None:
    save_checkpoint(tuned_weights(size))


def tar_gz(size: Size) -> None:
    checkpoint(size)
    subprocess.run(["tar", "czf", "model.tar.gz", "--remove-files", *sorted(os.listdir())], check=True)


def run(size: Size) -> None:
    """All tensors but one change at every step, so that checksums spare next to no reading."""
    tensors = weights(size)
    for step in RUN_STEPS:
        for name in tensors.keys() - {key(FROZEN)}:
            tensors[name] *= 3 if (name, step) == (key(JUMPING), JUMP_STEP) else 1.01
        if step == POISON_STEP:
            tensors[key(POISONED)][5, 7] = np.nan
        save_checkpoint(tensors, f"ckpt-{step}")


def graph(size: Size) -> None:
    """A SavedModel with a node for each tensor of the size, and no variables."""
    model = saved_model_pb2.SavedModel(saved_model_schema_version=1)
    meta_graph = model.meta_graphs.add()
    meta_graph.meta_info_def.tags.append("serve")
    for i in range(size.tensors):
        node = meta_graph.graph_def.node.add(name=f"scope{i % 1000}/inner/op_{i}", op="AddV2",
                                             input=[f"scope{(i - 1) % 1000}/inner/op_{i - 1}"] * 2)
        node.attr["T"].type = 1
        node.attr["_output_shapes"].list.shape.add().dim.add(size=i)
    tensor = meta_graph.signature_def["serving_default"].inputs["x"]
    tensor.name, tensor.dtype = "scope0/inner/op_0:0", 1
    Path("saved_model.pb").write_bytes(model.SerializeToString())


def save_hdf5(tensors: Weights, path: str = "model.h5") -> None:
    with h5py.File(path, "w") as file:
        for name, matrix in tensors.items():
            file[name] = matrix


def hdf5(size: Size) -> None:
    save_hdf5(weights(size))


def tuned_hdf5(size: Size) -> None:
    save_hdf5(tuned_weights(size))


def keras_zip(size: Size) -> None:
    """A stack of square Dense layers. Keras saves one, which is repeated: it cannot build 100,000."""
    model = keras.Sequential([keras.Input([size.rows]), keras.layers.Dense(size.rows, use_bias=False)])
    model.save("a.keras")
    with zipfile.ZipFile("a.keras") as single:
        metadata, config = single.read("metadata.json"), json.loads(single.read("config.json"))
    source, dense = config["config"]["layers"]
    names = [f"dense_{number}" if number else "dense" for number in range(size.tensors)]
    config["config"]["layers"] = [source, *({**dense, "config": {**dense["config"], "name": name}}
                                            for name in names)]
    save_hdf5({f"layers/{name}/vars/0": matrix for name, matrix in zip(names, matrices(size))}, "a.h5")
    with zipfile.ZipFile("model.keras", "w") as archive:
        archive.writestr("metadata.json", metadata)
        archive.writestr("config.json", json.dumps(config))
        archive.write("a.h5", "model.weights.h5")
    os.remove("a.keras")
    os.remove("a.h5")


def safetensors_file(size: Size) -> None:
    safetensors.numpy.save_file(weights(size), "model.safetensors")


def transposed_safetensors(size: Size) -> None:
    """As a converter leaves them, under other names."""
    safetensors.numpy.save_file({f"net.{number}.weight": np.ascontiguousarray(matrix.T)
                                 for number, matrix in enumerate(matrices(size))}, "model.safetensors")


def npz(size: Size) -> None:
    np.savez("model.npz", **weights(size))


def tfjs_manifest(size: Size) -> list[object]:
    """Writes the weights in shards of 4 MiB, as the converter cuts them."""
    data = memoryview(b"".join(matrix.tobytes() for matrix in matrices(size)))
    paths: list[str] = []
    for start in range(0, len(data), 4 << 20):
        paths.append(f"group1-shard{len(paths) + 1}.bin")
        Path(paths[-1]).write_bytes(data[start:start + (4 << 20)])
    entries = [{"name": key(number), "shape": [size.rows, size.columns], "dtype": "float32"}
               for number in range(size.tensors)]
    return [{"paths": paths, "weights": entries}]


def tfjs(size: Size) -> None:
    Path("model.json").write_text(json.dumps({"weightsManifest": tfjs_manifest(size)}))


def tfjs_graph(size: Size) -> None:
    """A chain of AddV2s, each of one constant. The constants come first, as the converter has them."""
    shape = {"dim": [{"size": str(size.rows)}, {"size": str(size.columns)}]}
    dtype = {"type": "DT_FLOAT"}
    value = {"tensor": {"dtype": "DT_FLOAT", "tensorShape": shape}}
    source = {"name": "sum0", "op": "Placeholder", "attr": {"dtype": dtype, "shape": {"shape": shape}}}
    constants = [{"name": key(i), "op": "Const", "attr": {"value": value, "dtype": dtype}}
                 for i in range(size.tensors)]
    sums = [{"name": f"sum{i + 1}", "op": "AddV2", "input": [f"sum{i}", key(i)], "attr": {"T": dtype}}
            for i in range(size.tensors)]
    model = {"format": "graph-model", "modelTopology": {"node": [*constants, source, *sums]},
             "weightsManifest": tfjs_manifest(size)}
    Path("model.json").write_text(json.dumps(model))


def table(kind: Any, **fields: object) -> Any:
    made = kind()
    vars(made).update(fields)
    return made


def tflite(size: Size) -> None:
    """A chain of ADDs, each of one constant."""
    count, shape = size.tensors, [size.rows, size.columns]
    buffers = [table(lite.BufferT, data=matrix.reshape(-1).view(np.uint8)) for matrix in matrices(size)]
    constants = [table(lite.TensorT, name=key(i), shape=shape, buffer=i + 1) for i in range(count)]
    sums = [table(lite.TensorT, name=f"sum{i}", shape=shape) for i in range(count + 1)]
    operators = [table(lite.OperatorT, inputs=[count + i, i], outputs=[count + i + 1]) for i in range(count)]
    subgraph = table(lite.SubGraphT, tensors=constants + sums, operators=operators, inputs=[count],
                     outputs=[2 * count])
    model = table(lite.ModelT, version=3, operatorCodes=[lite.OperatorCodeT()], subgraphs=[subgraph],
                  buffers=[lite.BufferT(), *buffers])
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    Path("model.tflite").write_bytes(builder.Output())


if __name__ == "__main__":
    main(checkpoint, tuned_checkpoint, tar_gz, run, graph, hdf5, tuned_hdf5, keras_zip, safetensors_file,
         transposed_safetensors, npz, tfjs, tfjs_graph, tflite)
