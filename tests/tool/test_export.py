"""export/: safetensors and npz."""
import io
import struct
import zipfile
import zlib

import numpy as np
import pytest

from support.bundle import write_bundle
from support.fixtures import EXPECTED, FIXTURES, digest
from support.programs import smtool
from support.tensor import bfloat16, tensor, variant
from support.tree_reading import cat_array, ls
from support.view_readers import parse_safetensors

MODELS = ["all-dtypes", "odd-names", "sliced", "max-shard-size", "training-run", "v1-sharded", "frozen"]
NOT_IN_SAFETENSORS = {"string", "variant", "complex128", "int4", "uint4"}


def export(model, name):
    return smtool("cat", model, f"export/{name}").data


def rows_of(model):
    header, *rows = (line.split(b"\t") for line in smtool("cat", model, "variables.tsv").data.splitlines())
    return [{name.decode(): field.decode() for name, field in zip(header, row)} for row in rows]


def names_in(model, stem):
    """Of a model whose tensors fit both formats."""
    names = sorted(parse_safetensors(export(model, f"{stem}.safetensors")))
    assert sorted(np.load(io.BytesIO(export(model, f"{stem}.npz")))) == names
    return names


@pytest.mark.parametrize("name", MODELS)
def test_safetensors_holds_what_tensorflow_reads(name):
    data = export(FIXTURES / name, "variables.safetensors")
    members = parse_safetensors(data)
    assert set(members) == {row["path"] for row in rows_of(FIXTURES / name)
                            if row["dtype"] not in NOT_IN_SAFETENSORS}
    held = [(list(member.shape), digest(data[member.start:member.end])) for member in members.values()]
    expected = [(record["shape"], record["raw"]) for record in EXPECTED[name]["tensors"].values()
                if record["dtype"] not in NOT_IN_SAFETENSORS]
    assert sorted(held) == sorted(expected)


@pytest.mark.parametrize("name", MODELS)
def test_npz_holds_the_files_of_the_npy_view(tmp_path, name):
    smtool("cp", FIXTURES / name, "npy", tmp_path / "npy")
    files = {str(path.relative_to(tmp_path / "npy")): path.read_bytes()
             for path in tmp_path.rglob("*") if path.is_file()}
    data = export(FIXTURES / name, "variables.npz")
    archive = zipfile.ZipFile(io.BytesIO(data))
    assert sorted(archive.namelist()) == sorted(files)
    assert {member: archive.read(member) for member in files} == files
    arrays = np.load(io.BytesIO(data), allow_pickle=False)
    for member, contents in files.items():
        np.testing.assert_array_equal(arrays[member.removesuffix(".npy")], np.load(io.BytesIO(contents)))


def test_local_zip_headers_are_enough_for_a_streaming_reader():
    data = export(FIXTURES / "twin-tf1", "variables.npz")
    position, names = 0, []
    while data.startswith(b"PK\3\4", position):
        crc, name_size, extra_size = struct.unpack_from("<I8xHH", data, position + 14)
        names.append(data[position + 30:position + 30 + name_size].decode())
        size, = struct.unpack_from("<4xQ", data, position + 30 + name_size)
        position += 30 + name_size + extra_size + size
        assert zlib.crc32(data[position - size:position]) == crc
    assert names == ["hidden/bias.npy", "hidden/kernel.npy", "out/bias.npy", "out/kernel.npy"]


@pytest.mark.threads
def test_the_zip_checksum_of_a_large_tensor_is_joined_from_parts(tmp_path):
    values = np.random.default_rng(1).integers(0, 256, (9 << 20) + 1, np.uint8)
    arrays = np.load(io.BytesIO(export(write_bundle(tmp_path / "m", {"w": values}), "variables.npz")))
    assert np.array_equal(arrays["w"], values)


@pytest.mark.parametrize("padding", range(8))
def test_safetensors_aligns_mixed_widths_whatever_the_header_length(tmp_path, padding):
    values = {"a" + "x" * padding: np.ones(3, np.uint8), "b": np.ones(1), "c": np.ones(3, np.float16),
              "d": np.ones(0, np.int64), "e": np.ones(1, np.float32), "f": np.ones(1, np.complex64)}
    data = export(write_bundle(tmp_path / "m", values), "variables.safetensors")
    assert {name: data[member.start:member.end] for name, member in parse_safetensors(data).items()} == {
        name: value.tobytes() for name, value in values.items()}


def test_safetensors_names_each_type_as_stored(tmp_path):
    names = {"float16": "F16", "bfloat16": "BF16", "float32": "F32", "float64": "F64", "bool": "BOOL",
             "int8": "I8", "int16": "I16", "int32": "I32", "int64": "I64", "uint8": "U8", "uint16": "U16",
             "uint32": "U32", "uint64": "U64", "qint8": "I8", "quint8": "U8", "qint32": "I32",
             "float8_e5m2": "F8_E5M2", "float8_e4m3fn": "F8_E4M3"}
    model = write_bundle(tmp_path / "m", {dtype: tensor([1], dtype) for dtype in names})
    members = parse_safetensors(export(model, "variables.safetensors"))
    assert {name: member.dtype for name, member in members.items()} == names


def test_npz_widens_bfloat16_keeps_strings_and_leaves_out_variants(tmp_path):
    model = write_bundle(tmp_path / "m", {"b": bfloat16([1.5, -2]), "s": [b"a", b"bcd"],
                                          "v": tensor([variant("T")], "variant")})
    arrays = np.load(io.BytesIO(export(model, "variables.npz")))
    assert {name: (array.dtype.str, array.tolist()) for name, array in arrays.items()} == {
        "b": ("<f4", [1.5, -2]), "s": ("|S3", [b"a", b"bcd"])}


def test_a_tensor_cannot_pose_as_the_safetensors_metadata(tmp_path):
    model = write_bundle(tmp_path / "m", {"__metadata__": [1], "%5F_metadata__": [2], 'q"uote': [3]})
    assert len(parse_safetensors(export(model, "variables.safetensors"))) == 3


def test_a_model_without_tensors_exports_empty_variables_that_load(tmp_path):
    assert names_in(write_bundle(tmp_path / "m", {}), "variables") == []


def test_npz_holds_more_members_than_plain_zip_can_count(tmp_path):
    count = 2 ** 16 + 1
    model = write_bundle(tmp_path / "m", {f"t{number}": np.uint8(number % 251) for number in range(count)})
    arrays = np.load(io.BytesIO(export(model, "variables.npz")))
    assert (len(arrays.files), arrays["t9999"]) == (count, 9999 % 251)


def test_weights_have_their_own_names_and_no_optimizer_state():
    model = FIXTURES / "keras-adam-checkpoint"
    assert names_in(model, "weights") == [
        "my_dense_1/bias", "my_dense_1/kernel", "my_dense_2/bias", "my_dense_2/kernel"]
    data = export(model, "weights.safetensors")
    kernel = parse_safetensors(data)["my_dense_1/kernel"]
    record = EXPECTED[model.name]["tensors"]["layer_with_weights-0/kernel/.ATTRIBUTES/VARIABLE_VALUE"]
    assert (kernel.shape, digest(data[kernel.start:kernel.end])) == ((784, 4), record["raw"])


def test_weights_that_share_a_name_appear_under_their_paths():
    assert names_in(FIXTURES / "training-run", "weights") == ["frozen", "table/a.Sb", "table/c..d", "tuned"]


def test_keras3_weights_appear_once():
    model = FIXTURES / "keras3-export"
    roles = [row["role"] for row in rows_of(model)]
    assert "copy" in roles
    assert len(names_in(model, "weights")) == roles.count("weight")


@pytest.mark.parametrize("name", ["weights.safetensors", "weights.npz"])
def test_the_same_weights_export_alike_from_tf1_and_tf2(name):
    assert export(FIXTURES / "twin-tf1", name) == export(FIXTURES / "twin-tf2", name)


def test_cp_says_what_the_variables_lack(tmp_path):
    def losses(model, name="variables.safetensors"):
        return smtool("cp", model, f"export/{name}", tmp_path).stderr

    mixed = tmp_path / "mixed.npz"
    np.savez(mixed, w=np.ones(2), wide=np.ones(2, complex), a=None, b=None)
    assert "lacks the unreadable tensor a and 1 more" in losses(mixed)
    assert "lacks the type to hold wide" in losses(mixed)
    assert "wide" not in losses(mixed, "variables.npz")
    assert "lacks the scales of" in losses(FIXTURES / "tflite/int8.tflite")
    assert losses(FIXTURES / "tflite/float32.tflite") == ""


@pytest.mark.parametrize("name", ["tflite/int8.tflite", "tflite/dynamic.tflite", "onnx/qdq.onnx",
                                  "onnx/qlinear.onnx", "onnx/blocks.onnx", "pytorch/quantized-module.pt"])
def test_quantized_weights_are_exported_as_their_numbers(name):
    model = FIXTURES / name
    weights = np.load(io.BytesIO(export(model, "weights.npz")))
    stored = np.load(io.BytesIO(export(model, "variables.npz")))
    quantized = [row for row in rows_of(model) if row["role"] == "weight" and "int" in row["dtype"]]
    assert quantized
    for row in quantized:
        numbers = cat_array(model, f"dequantized/{row['path']}.npy")
        assert weights[row["name"]].dtype == np.float32 and np.array_equal(weights[row["name"]], numbers)
        assert stored[row["path"]].dtype.kind in "iu"
    members = parse_safetensors(export(model, "weights.safetensors"))
    assert {member.dtype for member in members.values()} == {"F32"}


@pytest.mark.parametrize("tensors, phrase", [
    ({"w": np.ones(2), "wide": np.ones(2, complex)}, "cannot hold the weight wide"),
    ({"w": np.ones(2), "words": [b"a"]}, "cannot hold the weight words"),
    ({"global_step": np.int64(1)}, "no weights"),
    ({}, "no weights"),
])
def test_the_weights_are_all_there_or_the_file_is_not(tmp_path, tensors, phrase):
    model = write_bundle(tmp_path / "m", tensors)
    assert phrase in smtool("cat", model, "export/weights.safetensors", status=1).stderr
    assert "weights.safetensors" not in ls(model, "export")
    smtool("cp", model, ".", tmp_path / "copy")


def test_integers_whose_scales_are_unknown_are_no_weights():
    model = FIXTURES / "pytorch/fractional-zero-points.pt"
    assert "cannot undo" in smtool("cat", model, "export/weights.npz", status=1).stderr


def test_the_counts_of_a_vocabulary_are_no_weights(tmp_path):
    tensors = {"lookup/token_counts/.ATTRIBUTES/table-keys": [b"a"], "w/.ATTRIBUTES/VARIABLE_VALUE": [1.0]}
    assert names_in(write_bundle(tmp_path / "m", tensors), "weights") == ["w"]
