"""What a job costs on a slow source, in system calls and in bytes."""
import json

import h5py
import numpy as np
import pytest

from support import gguf, onnx, tflite
from support.archives import files_of, tar_of, write, zip_of
from support.arrays import write_safetensors
from support.bundle import write_bundle
from support.calls import calls_of_smtool, can_trace
from support.graph import graph_def, node
from support.saved_model import meta_graph, write_saved_model
from support.torch_file import write_state_dict

pytestmark = pytest.mark.skipif(not can_trace(), reason="needs strace")

ARRAYS = {f"w{number}": np.full(1 << 14, number, np.float32) for number in range(100)}
DATA_SIZE = sum(array.nbytes for array in ARRAYS.values())


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file.update(ARRAYS)


def write_npz(path):
    with path.open("wb") as file:
        np.savez(file, **ARRAYS)


def write_tflite(path):
    write(path, tflite.model([tflite.tensor(name, "float32", array.shape, array.tobytes())
                              for name, array in ARRAYS.items()]))


def write_onnx(path):
    write(path, onnx.model(onnx.tensor(name, array) for name, array in ARRAYS.items()))


def write_tfjs(path):
    weights = [{"name": name, "dtype": "float32", "shape": array.shape} for name, array in ARRAYS.items()]
    write(path.with_name("shard"), b"".join(array.tobytes() for array in ARRAYS.values()))
    path.write_text(json.dumps([{"paths": ["shard"], "weights": weights}]))


def write_archive(pack):
    def write_it(path):
        write_bundle(path.parent / "unpacked/ckpt", ARRAYS)
        write(path, pack(files_of(path.parent / "unpacked")))
    return write_it


# With the reads that listing takes for each tensor: one, where its header lies beside its data.
FORMATS = {
    "checkpoint": (lambda path: write_bundle(path, ARRAYS), 0),
    "safetensors": (lambda path: write_safetensors(path, ARRAYS), 0),
    "tfjs": (write_tfjs, 0),
    "gguf": (lambda path: gguf.write_gguf(path, {key: gguf.plain(ARRAYS[key]) for key in ARRAYS}), 0),
    "tar": (write_archive(tar_of), 0),
    "zip": (write_archive(lambda files: zip_of(files, 0)), 0),
    "npz": (write_npz, 1),
    "pytorch": (lambda path: write_state_dict(path, ARRAYS), 1),
    "hdf5": (write_hdf5, 1),
    "tflite": (write_tflite, 1),
    "onnx": (write_onnx, 1),
}


@pytest.mark.parametrize("name", FORMATS)
def test_listing_and_reading(tmp_path, name):
    write_model, reads_each = FORMATS[name]
    model = tmp_path / "model"
    write_model(model)
    listing, summary, one, every = (calls_of_smtool(tmp_path, "cat", model, path)
                                    for path in ("shapes.tsv", "summary.txt", "npy/w7.npy", "stats.tsv"))
    assert 0 < listing.reads <= 12 + reads_each * len(ARRAYS)
    assert listing.total <= 50 + 2 * listing.reads
    assert listing.bytes_read < DATA_SIZE / (3 if reads_each else 20)
    assert summary.total <= listing.total + 4
    assert one.total <= listing.total + 4
    assert DATA_SIZE / 2 < every.bytes_read - listing.bytes_read < 1.3 * DATA_SIZE


def test_small_index_is_read_in_one_piece(tmp_path):
    write_bundle(tmp_path / "ckpt", {f"layer{number}/w": 1 for number in range(60)})
    assert calls_of_smtool(tmp_path, "cat", tmp_path / "ckpt", "shapes.tsv").reads <= 2


def test_listing_a_graph_takes_one_pass_of_large_reads(tmp_path):
    nodes = [node(f"scope/op_{number}", "AddV2", ["x" * 200] * 2) for number in range(10_000)]
    size = (write_saved_model(tmp_path, meta_graph(graph_def(nodes))) / "saved_model.pb").stat().st_size
    calls = calls_of_smtool(tmp_path, "cat", tmp_path, "summary.txt")
    assert size / 2 < calls.bytes_read < 1.1 * size and calls.total < 100
    assert calls_of_smtool(tmp_path, "ls", tmp_path).bytes_read <= calls.bytes_read
    # The sizes of uses.tsv and model.dot take a walk.
    measured = calls_of_smtool(tmp_path, "ls", "-l", tmp_path)
    assert measured.bytes_read < 3.1 * size and measured.total < 200


def test_walking_an_onnx_graph_does_not_visit_its_weights_again(tmp_path):
    model = onnx.write_network(tmp_path / "a.onnx", [onnx.node("Add", ["x", "w0"], "y")], **ARRAYS)
    listing, walk = (calls_of_smtool(tmp_path, "cat", model, path) for path in ("shapes.tsv", "model.dot"))
    assert walk.reads < listing.reads + 10


def test_small_members_of_a_tar_share_their_reads(tmp_path):
    write_bundle(tmp_path / "ckpt", {"w": 1})
    logs = {f"logs/{number}.txt": b"text" for number in range(2000)}
    archive = write(tmp_path / "a.tar", tar_of(files_of(tmp_path) | logs))
    assert calls_of_smtool(tmp_path, "cat", archive, "shapes.tsv").reads < 30


def test_each_model_of_a_run_costs_a_few_calls(tmp_path):
    for step in range(50):
        write_bundle(tmp_path / f"ckpt-{step}", {"w": step})
    assert calls_of_smtool(tmp_path, "ls", "-o", "all", tmp_path).total < 50 * 12
