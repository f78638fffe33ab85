"""PyTorch files that are old, odd or damaged."""
import json
import pickle
import re
import zipfile

import numpy as np
import pytest

from support.archives import write, zip_of
from support.arrays import metadata, raw, require_arrays, roles, rows
from support.findings import check, codes, expect
from support.programs import smtool
from support.torch_file import (Opcodes, call, dumps, instance, named, storage, view, view_of,
                                write_state_dict, write_stream, write_tar, write_zip)

FLAT = np.arange(12, dtype=np.float32)
WHOLE = view(storage("0", FLAT), 0, (3, 4), (4, 1))


def random_view(random, flat):
    rank = random.integers(1, 5)
    shape = random.integers(1, 1 + int(flat.size ** (1 / rank)), rank)
    part = flat[:shape.prod()].reshape(shape).transpose(random.permutation(rank))
    part = part[tuple(slice(random.integers(n) // 4, None, random.choice([1, 1, 3])) for n in part.shape)]
    return np.broadcast_to(part[..., None], (*part.shape, 2)) if random.integers(4) == 0 else part


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "i8"])
def test_views_of_any_strides(tmp_path, dtype):
    random = np.random.default_rng(1)
    flat = random.integers(0, 250, 1 << 20).astype(dtype)
    views = {f"v{number}": random_view(random, flat) for number in range(12)}
    views |= {"square": flat.reshape(1024, 1024).T, "kernel": flat.reshape(16, 32, 32, 64).swapaxes(1, 3)}
    value = {name: view_of(part, "0", flat) for name, part in views.items()}
    require_arrays(write_zip(tmp_path / "m.pt", value, {"0": flat}), views)


def test_a_transposed_tensor_of_several_tiles_is_copied_by_several_threads(tmp_path):
    flat = np.arange(2500 * 2100, dtype=np.float32)
    turned = flat.reshape(2500, 2100).T
    smtool("cp", write_zip(tmp_path / "m.pt", view_of(turned, "0", flat), {"0": flat}), "npy", tmp_path)
    assert np.array_equal(np.load(tmp_path / "npy/array.npy"), turned)


def test_big_endian_storages(tmp_path):
    arrays = {name: (FLAT.reshape(3, 4) * 1.5).astype(f">{name}") for name in ("u1", "i2", "f2", "f8", "c8")}
    require_arrays(write_state_dict(tmp_path / "m.pt", arrays, byteorder=b"big"), arrays)


def test_a_zip_that_was_packed_again_with_deflate(tmp_path):
    turned = FLAT.reshape(3, 4).T
    model = write_zip(tmp_path / "m.pt", {"w": view_of(turned, "0", FLAT)}, {"0": FLAT}, zipfile.ZIP_DEFLATED)
    require_arrays(model, {"w": turned})


def test_the_tar_of_the_first_versions(tmp_path):
    arrays = {"fc.weight": FLAT.reshape(3, 4).T, "fc.bias": np.arange(3)}
    model = write_tar(tmp_path / "m.pth", arrays)
    require_arrays(model, arrays)
    assert check(model, status=0) == []


def test_the_forms_from_before_0_4(tmp_path):
    whole = call("torch._utils._rebuild_tensor", storage("0", FLAT, None), 0, (12,), (1,))
    ranged = call("torch._utils._rebuild_tensor", storage("0", FLAT, ("1", 4, 6)), 1, (2,), (2,))
    pairs = [["ranged", ranged], ["parameter", instance("torch.nn.parameter.Parameter", (whole, None, None))],
             ["typed", instance("torch.cuda.FloatTensor", (storage("0", FLAT, None), 2, (3,), (1,)))]]
    model = write_stream(tmp_path / "m.pth", call("collections.OrderedDict", pairs), {"0": FLAT})
    require_arrays(model, {"ranged": FLAT[[5, 7]], "parameter": FLAT, "typed": FLAT[2:5]})


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("write", [write_zip, write_stream])
def test_numpy_arrays(tmp_path, write, protocol):
    values = np.random.default_rng(1).normal(size=(3, 4))
    arrays = {"plain": values, "fortran": np.asfortranarray(values), "big": values.astype(">f4"),
              "scalar": np.array(7, np.int16), "empty": np.zeros((0, 2), bool),
              "long": np.arange(100_000, dtype=np.int32) * 1001}
    require_arrays(write(tmp_path / "m.pt", Opcodes(pickle.dumps(arrays, protocol)[:-1])), arrays)


def test_keys_of_any_type_and_keys_that_come_out_alike(tmp_path):
    value = {1: WHOLE, "1": WHOLE, (2, "a"): [WHOLE], None: {2.5: WHOLE}}
    model = write_zip(tmp_path / "m.pt", value, {"0": FLAT})
    assert {row["name"] for row in rows(model, by="path").values()} == {"1", "(2, 'a')/0", "None/2.5"}
    assert len(rows(model, by="path")) == 4 and check(model, status=0) == []


def test_a_shared_named_tuple_appears_under_each_name(tmp_path):
    pair = Opcodes(call("train.Pair", view_of(FLAT, "0", FLAT)) + b"q\1")
    model = write_zip(tmp_path / "m.pt", {"best": pair, "last": Opcodes(b"h\1")}, {"0": FLAT})
    require_arrays(model, {"best/0": FLAT, "last/0": FLAT})


def test_a_dict_whose_items_are_also_its_attributes(tmp_path):
    weight = view_of(FLAT, "0", FLAT)
    easy = Opcodes(instance("easydict.EasyDict", {"w": weight}) + b"U\1w" + weight + b"s")
    model = write_zip(tmp_path / "m.pt", easy, {"0": FLAT})
    assert smtool("ls", model, "npy").stdout.split() == ["w.npy"]
    assert raw(model, "w") == FLAT.tobytes()


def test_a_value_that_holds_itself(tmp_path):
    loop = Opcodes(b"]r\0\1\0\0(j\0\1\0\0" + WHOLE + b"K\7e")
    model = write_zip(tmp_path / "m.pt", loop, {"0": FLAT})
    assert set(rows(model)) == {"1"}
    assert metadata(model) == {"value": ["...", None, 7]}


def test_a_call_is_named_and_not_made(tmp_path):
    value = {"w": WHOLE, "x": call("os.mkdir", str(tmp_path / "ran"))}
    model = write_zip(tmp_path / "m.pt", value, {"0": FLAT})
    expect(check(model, status=0), "note", "python_code", "os.mkdir")
    assert raw(model, "w") == FLAT.tobytes() and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", [
    "collections.Counter", "torch.device", "builtins.set", "__builtin__.set", "builtins.bytearray",
    "_codecs.encode", "builtins.complex", "torch._utils._rebuild_parameter_with_state", "torch.Tensor",
    "torch._tensor._rebuild_from_type_v2", "torch.uint3", "torch.sparse.FloatTensor"])
def test_what_weights_only_loads_is_harmless(tmp_path, name):
    model = write_zip(tmp_path / "m.pt", {"w": WHOLE, "x": named(name)}, {"0": FLAT})
    assert check("--deny", "python_code", model, status=0) == []


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("name", ["archive/data.pkl", "archive/DATA.PKL", "ARCHIVE/data.pkl"])
def test_a_second_pickle_is_refused(tmp_path, name):
    model = write_zip(tmp_path / "m.pt", call("os.system", "true"))
    with zipfile.ZipFile(model, "a") as archive:
        archive.writestr(name, dumps({}))
    assert "data.pkl twice" in smtool("check", "--deny", "python_code", model, status=1).stdout


def test_records_are_found_in_any_case(tmp_path):
    model = write_zip(tmp_path / "m.pt", {"w": WHOLE, "x": call("os.system", "true")}, {"0": FLAT})
    model.write_bytes(model.read_bytes().replace(b"data.pkl", b"DATA.PKL").replace(b"data/0", b"Data/0"))
    expect(check("--deny", "python_code", model, status=1), "error", "python_code", "os.system")
    assert raw(model, "w") == FLAT.tobytes()


def test_a_pickle_that_is_a_tar_too_is_refused(tmp_path):
    """torch.load would take it for the tar."""
    model = write_stream(tmp_path / "m.pt", {"padding": "\0" * 1000})
    content = bytearray(model.read_bytes())
    content[148:156] = b" " * 8
    content[148:156] = b"%06o\0 " % sum(content[:512])
    model.write_bytes(content)
    assert "both a pickle and a tar" in smtool("check", model, status=1).stdout


def script_module(path, declarations, **attributes):
    code = f"class Net(Module):\n  __parameters__ = [{declarations}]\n  __buffers__ = []\n"
    code += "".join(f"  {name} : Tensor\n" for name in attributes)
    records = {"code/__torch__.py": code.encode(), "constants.pkl": dumps(())}
    return write_zip(path, instance("__torch__.Net", attributes), {"0": FLAT}, **records)


@pytest.mark.parametrize("declared, expected", [("", "weight"), ('"small", ', "weight"),
                                                ('"large", ', "other")])
def test_plain_attributes_are_weights_where_they_are_most_of_a_script(tmp_path, declared, expected):
    small = view(storage("0", FLAT), 0, (2,), (1,))
    model = script_module(tmp_path / "m.pt", declared, large=WHOLE, small=small)
    assert roles(model) == {"large": "weight", "small": expected}


def test_an_agent_of_stable_baselines_is_its_policy(tmp_path):
    files = {f"{name}.pth": write_state_dict(tmp_path / "part", {name: FLAT}).read_bytes()
             for name in ("policy", "policy.optimizer", "pytorch_variables")}
    files |= {"data": b"{}", "_stable_baselines3_version": b"2.4"}
    agent = write(tmp_path / "agent.zip", zip_of(files))
    require_arrays(agent, {"policy": FLAT})
    expect(check(agent, status=0), "note", "python_code", "Stable-Baselines3")


@pytest.mark.parametrize("name", ["torch.storage._load_from_bytes", "torch.load", "torch._utils.sys"])
def test_not_all_of_torch_is_harmless(tmp_path, name):
    expect(check(write_stream(tmp_path / "m.pt", named(name)), status=0), "note", "python_code", name)


@pytest.mark.parametrize("bad, words", [
    (view(storage("0", FLAT), 1, (3, 4), (4, 1)), "past the end of its storage"),
    (view(storage("0", FLAT), 0, (3, 4), (1 << 62, 1)), "past the end of its storage"),
    (view(storage("0", FLAT), 0, (3, 4), (-4, 1)), "shape"),
    (view(storage("0", FLAT), 0, (3, 4), (1,)), "shape"),
    (view(storage("gone", FLAT), 0, (12,), (1,)), "lacks its record data/gone"),
    (view(storage("short", FLAT), 0, (12,), (1,)), "holds 8 of 48 bytes")], ids=lambda value: str(len(value)))
def test_a_bad_view_spoils_no_other(tmp_path, bad, words):
    model = write_zip(tmp_path / "m.pt", {"bad": bad, "w": WHOLE}, {"0": FLAT, "short": FLAT[:2]})
    finding, = check(model, status=1)
    assert finding["tensor"] == "bad" and words in finding["message"]
    assert raw(model, "w") == FLAT.tobytes()


@pytest.mark.parametrize("opcodes, words", [
    (b"\xff", "unknown opcode"), (b"R", "more values than it has made"), (b"h\5", "has not made"),
    (b"}(Nu", "key without a value"), (b"NNa", "cannot hold"), (b"X\xff\xff\xff\x7f", "cut short")])
def test_a_damaged_pickle_is_refused(tmp_path, opcodes, words):
    message = smtool("info", write_zip(tmp_path / "m.pt", Opcodes(opcodes)), status=2).stderr
    assert words in message and "m.pt" in message and "copy it again" in message


@pytest.mark.parametrize("write", [write_zip, write_stream])
def test_a_cut_file_keeps_the_tensors_before_the_cut(tmp_path, write):
    long = np.ones(10_000, np.float32)
    model = write(tmp_path / "m.pt", {"w": WHOLE, "long": view_of(long, "1", long)}, {"0": FLAT, "1": long})
    model.write_bytes(model.read_bytes()[:20_000])
    assert re.search(r"holds \d+ of \d+ bytes", smtool("check", model, status=1).stdout)
    assert raw(model, "w") == FLAT.tobytes()
    assert smtool("cat", model, "variables/long/value.raw", status=1).data == b""


def test_a_second_save_to_one_file_is_noticed(tmp_path):
    model = write_stream(tmp_path / "m.pt", {"w": WHOLE}, {"0": FLAT})
    model.write_bytes(model.read_bytes() * 2)
    assert codes(check(model, status=0)) == {"trailing_bytes"}


def test_shards(tmp_path):
    shards = {name: f"pytorch_model-0000{number}-of-00002.bin" for number, name in enumerate("ab", 1)}
    arrays = {"a": FLAT, "b": FLAT[:3]}
    for name, shard in shards.items():
        write_state_dict(tmp_path / shard, {name: arrays[name]})
    (tmp_path / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": shards}))
    for given in (tmp_path, *tmp_path.iterdir()):
        require_arrays(given, arrays)
