"""smtool edit: what each change does, and what each format gets."""
import json

import numpy as np
import pytest

from support.bundle import Bundle, write_bundle
from support.editing import array, edit, keys, saved, variables
from support.fixtures import FIXTURES
from support.folder_contents import names
from support.programs import smtool
from support.slices import grid, slice_key
from support.tensor import Sparse, bfloat16, tensor, variant
from support.torch_file import storage, view, write_zip
from support.view_readers import parse_safetensors
from support.tree_reading import parse_tsv

KERNEL = np.arange(6, dtype=np.float32).reshape(2, 3)
TENSORS = {"dense/kernel": KERNEL, "dense/bias": np.ones(3, np.float32), "dense/kernel/Adam": KERNEL / 8,
           "dense_1/kernel": KERNEL.T, "global_step": np.int64(7)}


@pytest.fixture
def model(tmp_path):
    return write_bundle(tmp_path / "source/ckpt", TENSORS)


@pytest.fixture
def copy(tmp_path):
    return tmp_path / "out/ckpt"


@pytest.mark.parametrize("name", [
    "all-dtypes", "odd-names", "sliced", "max-shard-size", "training-run", "keras3-export",
    "keras-adam-checkpoint", "v1-sharded", "v2-sharded"])
def test_without_changes_nothing_changes(name, copy):
    result = edit(FIXTURES / name, copy)
    assert (result.stdout, names(copy.parent)) == ("", ["ckpt.data-00000-of-00001", "ckpt.index"])
    smtool("check", copy)
    smtool("diff", FIXTURES / name, copy)
    assert keys(copy) == keys(FIXTURES / name)


def test_the_bytes_are_those_that_tensorflow_writes(tmp_path, copy):
    model = write_bundle(tmp_path / "a", {"w": np.float32([1, 2]), "ws": ["ab", "", "c"]}, big_endian=True)
    edit(model, copy)
    assert (copy.parent / "ckpt.data-00000-of-00001").read_bytes() == bytes.fromhex(
        "0000803f 00000040 020001 65148e11 616263")
    assert (copy.parent / "ckpt.index").read_bytes().startswith(bytes.fromhex(
        "000006 08011a020801 00010f77 080112041202080228083559 3ce535"
        "01011173 08071204120208032008280a351cd336ed 00000000 01000000 0052e6f529"
        "00000000 01000000 00c0f2a1b0"))


def test_strings_and_variants_of_any_size_survive(tmp_path, copy):
    model = write_bundle(tmp_path / "a", {
        "none": tensor([], "string"), "long": [b"\0\xff" * 200_000, b""], "many": ["x"] * 3000,
        "state": tensor([variant("A", bytes(70_000)), variant("B")], "variant")})
    edit(model, copy)
    smtool("check", copy)
    smtool("diff", model, copy)


@pytest.mark.threads
def test_many_keys_and_a_tensor_of_many_parts(tmp_path, copy):
    tensors = {f"layer_{n}/{'w' * 40}{n}": np.int32([n]) for n in range(8000)}
    model = write_bundle(tmp_path / "a", {**tensors, "large": Sparse("uint8", [9 << 20], {5 << 20: b"z"})})
    edit(model, copy)
    assert (copy.parent / "ckpt.index").stat().st_size > 2 * 256 * 1024
    smtool("check", copy)
    smtool("diff", model, copy)


@pytest.mark.parametrize("changes, expected", [
    ("--weights", "dense/bias dense/kernel dense_1/kernel"),
    ("--drop dense", "dense_1/kernel global_step"),
    ("--drop dense/", "dense_1/kernel global_step"),
    ("--drop *Adam --drop global_step", "dense/bias dense/kernel dense_1/kernel"),
    ("--keep */kernel --weights", "dense/kernel dense_1/kernel"),
    ("--keep dense* --keep */bias", "dense/bias"),
    ("--weights --rename dense=encoder/fc", "dense_1/kernel encoder/fc/bias encoder/fc/kernel"),
    ("--keep dense/bias --rename dense/bias=b", "b"),
    ("--keep dense --rename dense=", "bias kernel kernel/Adam"),
    ("--keep dense_1 --rename =net/", "net/dense_1/kernel"),
    ("--weights --rename dense=x --rename dense_1=dense --drop x", "dense/kernel")])
def test_changes_apply_in_order(model, copy, changes, expected):
    edit(model, copy, *changes.split())
    assert keys(copy) == expected.split()


def test_a_renamed_tensor_keeps_its_values(model, copy):
    edit(model, copy, "--rename", "dense=x", "--rename", "dense_1=dense", "--rename", "x=dense_1")
    assert np.array_equal(array(copy, "dense/kernel"), KERNEL.T)
    assert np.array_equal(array(copy, "dense_1/kernel"), KERNEL)


@pytest.mark.parametrize("change, expected", [
    ("module=", "fc.w fc2.w"), ("module.=", "fc.w fc2.w"), ("module.fc=head", "head.w module.fc2.w"),
    ("=net.", "net.module.fc.w net.module.fc2.w")])
def test_a_scope_may_end_at_a_dot(tmp_path, copy, change, expected):
    model = write_bundle(tmp_path / "a", {"module.fc.w": KERNEL, "module.fc2.w": KERNEL})
    edit(model, copy, "--rename", change)
    assert keys(copy) == expected.split()


@pytest.mark.parametrize("change, expected", [
    ("--drop net.fc", "net.fc2.w w w.0"), ("--keep net.fc.", "net.fc.w"), ("--keep *.fc2", "net.fc2.w"),
    ("--drop w", "net.fc.w net.fc2.w w.0")])
def test_a_pattern_that_selects_nothing_else_is_a_dotted_scope(tmp_path, copy, change, expected):
    model = write_bundle(tmp_path / "a", dict.fromkeys(["net.fc.w", "net.fc2.w", "w", "w.0"], KERNEL))
    edit(model, copy, *change.split())
    assert keys(copy) == expected.split()


def test_changes_take_paths_and_the_copy_keeps_the_real_names(tmp_path, copy):
    model = write_bundle(tmp_path / "a", {"50%/100%": KERNEL, "w[0]": KERNEL, "w0": KERNEL})
    edit(model, copy, "--rename", "50%25=half", "--keep", "half")
    assert keys(copy) == ["half/100%"]


@pytest.mark.parametrize("changes, phrase", [
    ("--drop no-such*", "matches no tensor"), ("--keep kernel", "matches no tensor"),
    ("--rename dens=x", "matches no tensor"), ("--set absent=a.npy", "matches no tensor"),
    ("--drop dense --rename dense=x", "matches no tensor"), ("--rename dense", "OLD=NEW"),
    ("--rename dense_1=dense", "dense/kernel"), ("--rename global_step=", "empty name"),
    ("--drop *", "no tensor"), ("--keep global_step --weights", "no weight"),
    ("--keep global_step --cast float16", "no float weight"), ("--cast int8", "bfloat16"),
    ("--cast half", "float16"), ("--rename global_step=_CHECKPOINTABLE_OBJECT_GRAPH", "object graph")])
def test_a_change_that_cannot_be_made_writes_nothing(model, copy, changes, phrase):
    assert phrase in edit(model, copy, *changes.split(), status=2).stderr
    assert not copy.parent.exists()


def test_a_dry_run_prints_the_plan_and_writes_nothing(model, copy):
    result = edit("-n", model, copy, "--drop", "dense", "--rename", "dense_1=fc", "--cast", "float16")
    assert [list(row.values()) for row in parse_tsv(result.stdout)] == [
        ["fc/kernel", "weight", "float16", "[3,2]", "renamed from dense_1/kernel; cast from float32"],
        ["global_step", "other", "int64", "[]", "-"]]
    assert "2 of 5 tensors, 20 bytes" in result.stderr and not copy.parent.exists()


def test_a_cast_rounds_as_numpy_does_and_touches_only_weights(tmp_path, copy):
    random = np.random.default_rng(1)
    doubles = random.normal(size=100_000) * 10.0 ** random.uniform(-9, 4, 100_000)
    doubles[:7] = [np.nan, np.inf, -np.inf, -0.0, 65519.99, 1 + 2.0 ** -11, 1 + 2.0 ** -11 + 2.0 ** -40]
    model = write_bundle(tmp_path / "a",
                         {"d": doubles, "f": doubles.astype("f4"), "d/Adam": KERNEL, "n": [1]})
    edit(model, copy, "--cast", "float16")
    assert array(copy, "d").tobytes() == doubles.astype("f2").tobytes()
    assert array(copy, "f").tobytes() == doubles.astype("f4").astype("f2").tobytes()
    assert [row["dtype"] for row in variables(copy)] == ["float16", "float32", "float16", "int64"]


def test_casts_add_up(tmp_path, copy):
    model = write_bundle(tmp_path / "a", {"w": np.float32([1 + 2 ** -8, 1 + 3 * 2 ** -8])})
    edit(model, copy, "--cast", "bfloat16", "--cast", "float64")
    assert array(copy, "w").tolist() == [1, 1 + 2 ** -6]


@pytest.mark.parametrize("dtype, value", [("float16", 65520), ("float16", -1e9), ("bfloat16", 3.4e38),
                                          ("float8_e4m3fn", 480), ("float8_e4m3fn", np.inf)])
@pytest.mark.parametrize("name", ["ckpt", "a.safetensors", "a.npz"])
def test_a_cast_that_overflows_is_refused(tmp_path, dtype, value, name):
    model = write_bundle(tmp_path / "a", {"wild": np.float32([0] * 5000 + [value])})
    message = edit(model, tmp_path / "out" / name, "--cast", dtype, status=2).stderr
    assert "wild" in message and f"too large for {dtype}" in message
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("dtype, value", [("float16", 2e-8), ("float8_e4m3fn", 2e-4), ("float8_e5m2", -7e-6)])
def test_a_cast_that_leaves_only_zeros_is_refused(tmp_path, dtype, value):
    model = write_bundle(tmp_path / "a", {"scale": np.float32([0] * 100_000 + [value])})
    message = edit(model, tmp_path / "out/a.safetensors", "--cast", dtype, status=2).stderr
    assert "scale" in message and f"too small for {dtype}" in message
    assert not (tmp_path / "out").exists()


def test_a_cast_may_lose_small_values_beside_large_ones(tmp_path, copy):
    values = np.float32([1e-9] * 100_000 + [1])
    edit(write_bundle(tmp_path / "a", {"w": values, "zeros": values * 0}), copy, "--cast", "float16")
    assert np.array_equal(array(copy, "w"), values.astype(np.float16))


@pytest.mark.parametrize("name", ["x.pt", "x.gguf", "x.h5", "x.ONNX", "x.tar.gz", "x.NPZ", "x.index"])
def test_a_format_that_is_not_written_is_refused(model, dest, name):
    assert "does not write" in edit(model, dest / name, status=2).stderr
    assert names(dest) == []


@pytest.mark.parametrize("name", ["model.ckpt", "model.ckpt-100", "v1.5"])
def test_a_prefix_may_have_a_dot(model, dest, name):
    edit(model, dest / name)
    assert f"{name}.index" in names(dest)


@pytest.fixture
def tied(tmp_path):
    shared = storage("0", KERNEL)
    whole = view(shared, 0, (2, 3), (3, 1))
    value = {"embed.weight": whole, "head.weight": whole,
             "same.weight": view(storage("1", KERNEL), 0, (2, 3), (3, 1))}
    return lambda **more: write_zip(tmp_path / "tied.pt", value | more, {"0": KERNEL, "1": KERNEL})


@pytest.mark.parametrize("name", ["embed.weight", "head.weight"])
def test_set_reaches_every_name_of_a_tied_weight(tied, copy, tmp_path, name):
    assert "tied" in edit(tied(), copy, "--set", f"{name}={saved(tmp_path / 'a.npy', -KERNEL)}").stderr
    assert np.array_equal(array(copy, "embed.weight"), -KERNEL)
    assert np.array_equal(array(copy, "head.weight"), -KERNEL)
    assert np.array_equal(array(copy, "same.weight"), KERNEL)


@pytest.mark.parametrize("first, sizes, strides", [(0, (3, 2), (1, 3)), (3, (3,), (1,))],
                         ids=["turned", "row"])
def test_set_refuses_to_leave_another_view_of_it_as_it_was(tied, copy, tmp_path, first, sizes, strides):
    model = tied(other=view(storage("0", KERNEL), first, sizes, strides))
    change = ["--set", f"embed.weight={saved(tmp_path / 'a.npy', -KERNEL)}"]
    assert "shares its elements with other" in edit(model, copy, *change, status=2).stderr
    edit(model, copy, *change, "--drop", "other")


@pytest.mark.parametrize("order", ["<f4", ">f4"])
def test_set_replaces_the_values(model, copy, tmp_path, order):
    new = np.asfortranarray(KERNEL + 10, order)
    edit(model, copy, "--set", f"dense/kernel={saved(tmp_path / 'lr=1.npy', new)}")
    smtool("check", copy)
    assert np.array_equal(array(copy, "dense/kernel"), new)
    assert np.array_equal(array(copy, "dense/kernel/Adam"), KERNEL / 8)


@pytest.mark.parametrize("new, phrase", [(KERNEL.T, "float32 [3,2]"), (KERNEL.astype("f8"), "float64 [2,3]")])
def test_set_needs_the_same_dtype_and_shape(model, copy, tmp_path, new, phrase):
    message = edit(model, copy, "--set", f"dense/kernel={saved(tmp_path / 'a.npy', new)}", status=2).stderr
    assert phrase in message and "float32 [2,3]" in message


@pytest.mark.parametrize("old, fitting, excessive", [
    (bfloat16([0, 0]), np.float32([1.5, np.nan]), np.float32([1.5, 1.001])),
    (tensor([0, 0], "int4"), np.int8([-8, 7]), np.int8([-8, 8])),
    (tensor([0, 0], "qint32"), np.int32([-8, 1 << 30]), np.int64([1, 2])),
    (tensor(["a", "b"]), np.array([b"", b"new"]), np.int8([1, 2]))])
def test_set_takes_what_the_npy_view_shows(tmp_path, copy, old, fitting, excessive):
    model = write_bundle(tmp_path / "a", {"w": old})
    edit(model, copy, "--set", f"w={saved(tmp_path / 'a.npy', excessive)}", status=2)
    edit(model, copy, "--set", f"w={saved(tmp_path / 'a.npy', fitting)}")
    assert array(copy, "w").tobytes() == fitting.tobytes() and variables(copy)[0]["dtype"] == old.dtype


@pytest.mark.parametrize("is_set", [False, True])
def test_partitions_stay(tmp_path, copy, is_set):
    """TensorFlow cannot cut the partitions of a float16 variable from a whole tensor."""
    old = np.arange(24, dtype="f2").reshape(2, 4, 3)
    boxes = [[(0, 2), (0, 1), (0, 3)], [(0, 2), (1, 3), (0, 2)], [(0, 2), (1, 3), (2, 1)]]
    bundle = Bundle(tmp_path / "a", shards=2)
    bundle.add_sliced("w", old, boxes)
    changes = ["--set", f"v={saved(tmp_path / 'a.npy', -old)}"] if is_set else []
    edit(bundle.write(), copy, "--rename", "w=v", *changes)
    smtool("check", copy)
    assert np.array_equal(array(copy, "v"), -old if is_set else old)
    assert slice_key("v", boxes[0]) in (copy.parent / "ckpt.index").read_bytes()


def test_a_cast_joins_partitions(tmp_path, copy):
    """Nor can it join those."""
    bundle = Bundle(tmp_path / "a")
    bundle.add_sliced("w", KERNEL, grid(KERNEL.shape, {1: [1]}))
    assert "partitions of w are joined" in edit(bundle.write(), copy, "--cast", "float16").stderr
    assert (copy.parent / "ckpt.data-00000-of-00001").read_bytes() == KERNEL.astype("f2").tobytes()
    assert b"\0w\0\1" not in (copy.parent / "ckpt.index").read_bytes()


@pytest.mark.parametrize("name", ["weights.safetensors", "weights.npz"])
@pytest.mark.parametrize("fixture", ["keras3-export", "tf1-adam-run"])
def test_the_weights_alone_are_the_export(tmp_path, fixture, name):
    edit(FIXTURES / fixture, tmp_path / name, "--weights")
    assert (tmp_path / name).read_bytes() == smtool("cat", FIXTURES / fixture, f"export/{name}").data


def test_a_weight_that_the_format_cannot_hold_is_refused(tmp_path):
    model = write_bundle(tmp_path / "a",
                         {"w": KERNEL, "words": [b"a\0"], "it": tensor([variant("A")], "variant")})
    for name in "a.safetensors", "a.npz":
        assert "words" in edit(model, tmp_path / name, status=2).stderr
        assert "it is left out" in edit(model, tmp_path / name, "--drop", "words").stderr
    assert list(parse_safetensors((tmp_path / "a.safetensors").read_bytes())) == ["w"]


def test_npz_says_that_it_widens_and_keeps_names_inside(tmp_path):
    model = write_bundle(tmp_path / "a", {"../w": bfloat16([1.5]), "100%": KERNEL})
    notes = edit(model, tmp_path / "a.npz").stderr
    assert "bfloat16" in notes and "written as %2E./w" in notes
    with np.load(tmp_path / "a.npz") as loaded:
        assert {name: loaded[name].tolist() for name in loaded} == {"%2E./w": [1.5], "100%": KERNEL.tolist()}


def test_the_constants_of_a_frozen_graph_become_a_checkpoint(copy):
    edit(FIXTURES / "frozen", copy)
    smtool("diff", FIXTURES / "frozen", copy)


def test_the_strings_of_a_graph_do_not_stand_in_the_way(tmp_path):
    assert "words is left out" in edit(FIXTURES / "frozen", tmp_path / "a.safetensors").stderr
    numbers = [row["key"] for row in variables(FIXTURES / "frozen") if row["dtype"] != "string"]
    assert keys(tmp_path / "a.safetensors") == sorted(numbers)


def test_complex64_names_the_safetensors_that_opens_it(tmp_path):
    model = write_bundle(tmp_path / "a", {"w": KERNEL, "z": KERNEL.astype("c8")})
    assert "safetensors 0.7" in edit(model, tmp_path / "a.safetensors").stderr
    assert edit(model, tmp_path / "b.safetensors", "--drop", "z").stderr == ""


def test_safetensors_keeps_its_metadata(tmp_path):
    metadata = {"ss_network_dim": "8", 'a "note"': "100% \u00e9\n\0", "format": "mlx"}
    header = json.dumps({"__metadata__": metadata,
                         "w": {"dtype": "F32", "shape": [], "data_offsets": [0, 4]}})
    (tmp_path / "a.safetensors").write_bytes(len(header).to_bytes(8, "little") + header.encode() + bytes(4))
    edit(tmp_path / "a.safetensors", tmp_path / "b.safetensors", "--cast", "float16")
    assert json.loads((tmp_path / "b.safetensors").read_bytes()[8:-2])["__metadata__"] == metadata
