"""A model says once what is damaged or missing, and every command obeys."""
import json
import zipfile

import h5py
import numpy as np
import pytest

from support import gguf, onnx, tflite
from support.archives import gzip_of, tar_of, write, zip_of
from support.arrays import raw, write_safetensors
from support.bundle import flip_byte
from support.calls import calls_of_smtool, can_trace
from support.findings import check, codes, expect
from support.fixtures import FIXTURES
from support.keras import hdf5_of, layer, sequential, write_keras
from support.programs import smtool
from support.refusing import require_not_whole, require_refused_everywhere
from support.torch_file import storage, view, write_state_dict, write_stream, write_zip
from support.tree_reading import numpy_save

SOUND = np.float32([[1, 2], [3, 4]])
LARGE = np.random.default_rng(1).normal(size=(512, 512)).astype(np.float32)
ARRAYS = {"w": SOUND, "z": LARGE}
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 8\n"


def chunked_hdf5(path):
    with h5py.File(path, "w") as file:
        for name, array in ARRAYS.items():
            file.create_dataset(name, data=array, chunks=array.shape)
    return path.read_bytes()


def tfjs_files():
    entries = [{"name": name, "shape": array.shape, "dtype": "float32"} for name, array in ARRAYS.items()]
    return {"model.json": json.dumps([{"paths": ["shard"], "weights": entries}]).encode(),
            "shard": SOUND.tobytes() + LARGE.tobytes()}


def views_of_one_storage(path):
    flat = np.concatenate([SOUND.ravel(), LARGE.ravel()])
    shared = storage("0", flat)
    value = {"w": view(shared, 0, SOUND.shape, (2, 1)), "z": view(shared, 4, LARGE.shape, (512, 1))}
    return write_stream(path, value, {"0": flat}).read_bytes()


# Each has the two arrays in one file, and no checksum of its own.
UNCHECKED = {
    "safetensors": lambda path: {"m.safetensors": write_safetensors(path, ARRAYS).read_bytes()},
    "hdf5": lambda path: {"m.h5": hdf5_of(ARRAYS)},
    "chunked-hdf5": lambda path: {"m.h5": chunked_hdf5(path)},
    "onnx": lambda path: {"m.onnx": onnx.model(onnx.tensor(*item) for item in ARRAYS.items())},
    "tflite": lambda path: {"m.tflite": tflite.model(
        [tflite.tensor(name, "float32", array.shape, array.tobytes()) for name, array in ARRAYS.items()])},
    "tfjs": lambda path: tfjs_files(),
    "gguf": lambda path: {"m.gguf": gguf.write_gguf(
        path, {name: gguf.plain(array) for name, array in ARRAYS.items()}).read_bytes()},
    "pytorch": lambda path: {"m.pt": views_of_one_storage(path)},
}


def damage_large(path):
    flip_byte(path, path.read_bytes().index(LARGE.tobytes()) + LARGE.nbytes // 2)
    return path


def keras_of(path):
    config = sequential(layer("Dense", "w", use_bias=False), layer("Dense", "z", use_bias=False))
    return write_keras(path, config, {"layers/dense/vars/0": SOUND, "layers/dense_1/vars/0": LARGE})


@pytest.mark.parametrize("kind", UNCHECKED)
def test_a_zips_checksum_guards_every_tensor_under_it(tmp_path, kind):
    files = UNCHECKED[kind](tmp_path / "plain")
    model = damage_large(write(tmp_path / "m.zip", zip_of(files, zipfile.ZIP_STORED)))
    require_refused_everywhere(model, "w", tmp_path / "out", "checksum")


def test_so_does_that_of_a_keras_file(tmp_path):
    model = damage_large(keras_of(tmp_path / "m.keras"))
    require_refused_everywhere(model, "layers/dense/vars/0", tmp_path / "out", "checksum")
    assert len(check(model, status=1)) == 2
    assert smtool("check", model, status=1).stdout.count("does not match its checksum") == 1


def test_and_that_of_a_graph_whose_values_lie_in_another_file(tmp_path):
    graph = onnx.model([onnx.header("w", "float32", [2, 2]) + onnx.external(location="data", offset=1000)])
    packed = zip_of({"m.onnx": graph, "data": LARGE.tobytes()}, zipfile.ZIP_STORED)
    model = write(tmp_path / "m.zip", packed.replace(b"1000", b"1004"))
    require_refused_everywhere(model, "w", tmp_path / "out", "checksum")


def test_history_does_not_measure_it(tmp_path):
    models = [keras_of(tmp_path / f"{step}.keras") for step in range(3)]
    damage_large(models[1])
    report = json.loads(smtool("history", "--json", *models).data)
    assert [entry["checkpoint"] for entry in report["skipped"]] == [str(models[1])]


@pytest.mark.skipif(not can_trace(), reason="needs strace")
def test_it_is_verified_once_and_not_for_a_listing(tmp_path):
    model = keras_of(tmp_path / "in.keras")
    assert calls_of_smtool(tmp_path, "info", model).bytes_read < LARGE.nbytes // 2
    assert calls_of_smtool(tmp_path, "ls", "-lR", model).bytes_read < LARGE.nbytes // 2
    export = calls_of_smtool(tmp_path, "cat", model, "export/weights.safetensors")
    assert export.bytes_read < 2.5 * LARGE.nbytes


def test_damage_that_makes_an_array_empty_is_found(tmp_path):
    packed = zip_of({"w.npy": numpy_save(SOUND)}, zipfile.ZIP_STORED)
    model = write(tmp_path / "m.npz", packed.replace(b"(2, 2)", b"(0, 2)"))
    assert "checksum" in smtool("cat", model, "npy/w.npy", status=1).stderr


def test_an_array_whose_type_is_lost_is_missed_in_a_copy(tmp_path):
    model = write(tmp_path / "m.npz", zip_of({"w.npy": b"rubbish", "sound.npy": numpy_save(SOUND)}))
    require_not_whole(model, tmp_path / "out")


@pytest.mark.parametrize("tenths", [5, 9])
def test_a_download_that_ends_in_zeros(tmp_path, tenths):
    packed = gzip_of(tar_of(UNCHECKED["safetensors"](tmp_path / "plain")))
    kept = len(packed) * tenths // 10
    model = write(tmp_path / "m.tar.gz", packed[:kept] + bytes(len(packed) - kept))
    require_refused_everywhere(model, "w", tmp_path / "out", "is damaged")


def test_an_npy_that_was_copied_as_text(tmp_path):
    model = write(tmp_path / "m.npy", numpy_save(LARGE).replace(b"\n", b"\r\n"))
    assert "as text" in smtool("cat", model, "npy/array.npy", status=2).stderr


CUT = {
    "keras": lambda folder: keras_of(folder / "m.keras").read_bytes()[:-LARGE.nbytes],
    "npz": lambda folder: zip_of({f"{name}.npy": numpy_save(SOUND) for name in "abc"})[:300],
    "onnx": lambda folder: UNCHECKED["onnx"](folder)["m.onnx"][:-LARGE.nbytes],
    "safetensors": lambda folder: write_safetensors(folder / "m", ARRAYS).read_bytes()[:-1],
    "pt": lambda folder: write_state_dict(folder / "m", ARRAYS).read_bytes()[:-LARGE.nbytes],
}


@pytest.mark.parametrize("kind", CUT)
def test_a_cut_model_is_not_copied_as_whole(tmp_path, kind):
    require_not_whole(write(tmp_path / f"cut.{kind}", CUT[kind](tmp_path)), tmp_path / "out")


def test_nor_is_a_pickle_that_ends_early(tmp_path):
    content = write_stream(tmp_path / "m.pt", {"first": 1, "w": view(storage("0", SOUND), 0, (4,), (1,))},
                           {"0": SOUND}).read_bytes()
    model = write(tmp_path / "m.pt", content.replace(b"firstq\0K\1", b"firstq\0K\1u."))
    require_not_whole(model, tmp_path / "out")


@pytest.mark.parametrize("name, groups, is_shard", [
    ("m_00000", ["", "layers/a/"], True), ("m_00001", ["layers/a/"], True),
    ("m_00001", ["", "layers/a/"], False)])
def test_nor_is_one_shard_of_keras(tmp_path, name, groups, is_shard):
    model = write(tmp_path / f"{name}.weights.h5", hdf5_of({f"{group}vars/0": SOUND for group in groups}))
    assert codes(check(model, status=int(is_shard))) == ({"missing_index"} if is_shard else set())
    smtool("edit", model, tmp_path / "copy.npz", status=int(is_shard))


def test_nor_is_the_first_of_two_values_in_a_file(tmp_path):
    model = write(tmp_path / "m.npy", numpy_save(SOUND) * 2)
    require_not_whole(model, tmp_path / "out", "after its array")
    assert raw(model, "array") == SOUND.tobytes()


@pytest.mark.parametrize("content, phrase", [(b"", "empty"), (POINTER, "LFS pointer"), (bytes(999), "zeros")],
                         ids=["empty", "pointer", "zeros"])
@pytest.mark.parametrize("name", ["model.safetensors", "pytorch_model.bin", "best.pt", "model.pth.tar"])
@pytest.mark.parametrize("beside", ["optimizer.pt", "last.pt"])
def test_a_ruined_model_is_not_passed_over(tmp_path, name, content, phrase, beside):
    write(tmp_path / name, content)
    write_state_dict(tmp_path / beside, {"w": SOUND})
    message = smtool("check", tmp_path, status=2).stderr
    assert name in message and phrase in message


def test_nor_is_a_link_to_nothing(tmp_path):
    (tmp_path / "model.safetensors").symlink_to("../blobs/0")
    write_state_dict(tmp_path / "last.pt", {"w": SOUND})
    assert "leads to no file" in smtool("check", tmp_path, status=2).stderr


@pytest.mark.parametrize("name", [".#old.pt", "old.tmp.pt"])
def test_a_hidden_or_temporary_link_to_nothing_is_no_ruin(tmp_path, name):
    (tmp_path / name).symlink_to("me@host.1234")
    write_state_dict(tmp_path / "model.pt", {"w": SOUND})
    assert smtool("check", tmp_path).stderr == ""


@pytest.mark.skipif(not can_trace(), reason="needs strace")
def test_a_linked_image_costs_one_call(tmp_path):
    image = write(tmp_path / "run/sample.png", b"image")
    write_state_dict(tmp_path / "run/model.pt", {"w": SOUND})
    before = calls_of_smtool(tmp_path, "ls", tmp_path).total
    for number in range(20):
        (tmp_path / f"run/{number}.png").symlink_to(image)
    assert calls_of_smtool(tmp_path, "ls", tmp_path).total <= before + 20


def test_an_edition_that_was_not_fetched_is_only_mentioned(tmp_path):
    write(tmp_path / "tf_model.h5", POINTER)
    write_state_dict(tmp_path / "pytorch_model.bin", {"w": SOUND})
    assert "tf_model.h5 is a Git LFS pointer" in smtool("check", tmp_path).stderr


def test_a_model_may_mention_its_optimizer(tmp_path):
    write_state_dict(tmp_path / "model_with_optimizer.pth", {"w": SOUND})
    assert raw(tmp_path, "w") == SOUND.tobytes()


def test_an_optimizer_does_not_stand_for_its_folder(tmp_path):
    optimizer = write_state_dict(tmp_path / "optimizer.pt", {"w": SOUND})
    np.save(tmp_path / "mean.npy", SOUND)
    assert "but not the model" in smtool("check", tmp_path, status=2).stderr
    smtool("check", optimizer)
    write_safetensors(tmp_path / "model.safetensors", {"kept": SOUND})
    assert raw(tmp_path, "kept") == SOUND.tobytes()


@pytest.mark.parametrize("save", [
    lambda path: write_safetensors(path, {}),
    lambda path: write_zip(path, {}),
    lambda path: write(path, hdf5_of({})),
    lambda path: write(path.with_suffix(".npz"), zip_of({})),
], ids=["safetensors", "pytorch", "hdf5", "npz"])
def test_a_save_without_tensors_is_warned_of(tmp_path, save):
    model = save(tmp_path / "m")
    expect(check(model, status=0), "warning", "empty_weights", "no tensors")
    check("--deny", "empty_weights", model, status=1)
    assert "ok, with 1 warning" in smtool("check", model).stdout


def test_so_are_matrices_that_were_never_gathered(tmp_path):
    model = write_safetensors(tmp_path / "m", {"fc.weight": [], "fc.bias": [1, 2]})
    expect(check(model, status=0), "warning", "empty_weights", "1 of 2", "fc.weight")


def test_but_not_what_is_empty_by_design(tmp_path):
    model = write_safetensors(tmp_path / "m", {"fc.weight": SOUND, "device_marker": []})
    assert check(model, status=0) == []
    assert "empty_weights" not in codes(check(FIXTURES / "py-func", status=0))
