"""smtool show"""
import io
import random
import re

import numpy as np
import pytest

from support import tflite, torch_file
from support.bundle import flip_byte, write_bundle
from support.fixtures import EXAMPLE_MODEL, FIXTURES
from support.people import lines, on_terminal, transformer, width, words
from support.programs import smtool
from support.tensor import bfloat16


def shown(model, *operands):
    return smtool("show", model, *operands).stdout


def sliced(model, operand):
    return np.load(io.BytesIO(smtool("show", "--npy", model, operand).data))


def refusal(*arguments):
    result = smtool("show", *arguments, status=2)
    line, = (line for line in result.stderr.splitlines() if " chose " not in line)
    assert result.stdout == ""
    return line


def test_the_table(write):
    model = write({"w10": [1, 2, 2, 2, 2, 3, 3, 1234.4], "w9": np.zeros((2, 3)),
                   "w1": [0.00001234, np.nan, np.inf], "w2": [5, 5], "w3": np.ones((0, 2))})
    assert words("show", model) == [
        "name shape min max mean std",
        "w1 [3] 1.23e-5 1.23e-5 1.23e-5 0 1 NaN 1 Inf",
        "w2 [2] 5 5 5 0 constant",
        "w3 [0,2] - - - -",
        "w9 [2,3] 0 0 0 0 all zeros",
        "w10 [8] 1 1234 156 408 █ ▂",
        "5 weights, 19 parameters; 1 with NaN or Inf; 1 all zeros."]


def test_a_large_histogram_keeps_its_outlier(write):
    values = np.zeros(1 << 20)
    values[5000] = 1
    assert words("show", write({"w": values}))[1].endswith("█ ▁")


def test_only_weights_unless_all_are_wanted():
    assert not any("AdamW" in line for line in lines("show", EXAMPLE_MODEL))
    assert any(line.startswith("AdamW/m/conv/bias") for line in lines("show", "--all", EXAMPLE_MODEL))


@pytest.mark.parametrize("columns", [60, 72, 80, 100, 200])
def test_the_table_fits_and_keeps_each_name(write, columns):
    table = lines("show", write(transformer(prefix="model.") | {"注意力" * 5: [1, 2]}), columns=columns)
    assert max(map(width, table)) <= columns
    text = "\n".join(table)
    assert text.count("post_attention_layernorm.weight") == text.count("self_attn.q_proj.weight") == 12
    assert list(dict.fromkeys(map(int, re.findall(r"layers\.(\d+)", text)))) == list(range(12))


def test_colour_is_for_terminals(write):
    model = write(transformer())
    assert "\x1b[" in on_terminal("show", model)
    assert "\x1b" not in on_terminal("show", model, NO_COLOR="1") + shown(model)
    assert max(map(width, on_terminal("show", model, columns=70).splitlines())) <= 70


def test_damage_is_marked_and_fails(tmp_path):
    write_bundle(tmp_path / "m", {"a": np.ones(4, np.float32), "b": np.ones(4, np.float32)})
    flip_byte(tmp_path / "m.data-00000-of-00001", 0)
    table = words("show", tmp_path / "m", status=1)
    assert table[1].endswith("unreadable") and "no NaN" not in table[-1]
    assert "checksum" in smtool("show", tmp_path / "m", "a[3]", status=1).stderr
    assert smtool("show", "--npy", tmp_path / "m", "a[3]", status=1).data == b""
    assert "unreadable" in smtool("info", "--html", tmp_path / "m", status=1).stdout


def test_quantized_weights(tmp_path):
    stored = np.array([[2, 4], [6, 8]], np.int8)
    weight = tflite.tensor("w", "int8", [2, 2], stored.tobytes(),
                           quantization=tflite.channels([0.5, 2], [0, 1]))
    (tmp_path / "m").write_bytes(tflite.model([weight]))
    assert words("show", tmp_path / "m")[1].startswith("w [2,2] 1 14 6.75 ")
    result = smtool("show", tmp_path / "m", "w[1]")
    assert result.stdout == "[6 8]\n" and "dequantized/w" in result.stderr
    assert shown(tmp_path / "m", "dequantized/w[1]") == "[10. 14.]\n"


def draw_subscript(choose, shape):
    def bound(length):
        return choose.choice(["", "", str(choose.randint(-length - 2, length + 2))])

    parts = [str(choose.randrange(-length, length)) if choose.random() < 0.3
             else f"{bound(length)}:{bound(length)}" + choose.choice(["", ":", ":2", ":-1", ":-3", ":600"])
             for length in shape]
    start = choose.randint(0, len(parts))
    parts[start:choose.randint(start, len(parts))] = ["..."]
    if choose.random() < 0.2:
        parts.insert(choose.randint(0, len(parts)), "None")
    return "[" + choose.choice([",", ", "]).join(parts) + "]"


@pytest.mark.parametrize("seed", range(12))
def test_slices_are_those_of_numpy(tmp_path, seed):
    choose = random.Random(seed)
    shape = [[70000], [40, 1300], [5, 1, 7, 9]][seed % 3]
    flat = np.arange(np.prod(shape), dtype=["int64", "float32"][seed % 2])
    array = flat.reshape(shape[::-1]).T if seed % 4 == 1 else flat.reshape(shape)
    model = torch_file.write_zip(tmp_path / "m.pt", {"w": torch_file.view_of(array, "0", flat)}, {"0": flat})
    for _ in range(12):
        subscript = draw_subscript(choose, shape)
        expected = eval("array" + subscript)
        found = sliced(model, "w" + subscript)
        assert found.shape == expected.shape and np.array_equal(found, expected), subscript
        assert shown(model, "w" + subscript) == f"{expected}\n", subscript


def draw_array(generator, dtype):
    shape = [(), (1,), (7,), (40,), (3, 5), (2, 3, 12), (1001,), (40, 40), (2, 9, 80)][generator.integers(9)]
    scale = 10.0 ** generator.integers(-3, 3) if dtype == "float16" else 10.0 ** generator.integers(-9, 12)
    values = np.array(generator.normal(size=shape) + generator.choice([0, 5]))
    values = np.array((values.round(2) if generator.random() < 0.3 else values) * scale)
    if dtype.startswith("complex"):
        values = np.array(values + 1j * generator.normal(size=shape).round(generator.integers(9)))
    if dtype[0] in "fc" and generator.random() < 0.3:
        values.flat[0] = generator.choice([np.nan, np.inf, -np.inf, 0, -0.0])
    if dtype == "bool":
        return np.array(values > 0)
    return values.astype(np.int64 if "int" in dtype else dtype).astype(dtype)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64", "complex128", "int8",
                                   "int64", "uint64", "bool"])
def test_values_print_as_numpy_prints_them(tmp_path, dtype):
    generator = np.random.default_rng(1)
    arrays = {f"a{n}": draw_array(generator, dtype) for n in range(150)}
    np.savez(tmp_path / "m.npz", **arrays)
    printed = re.split(r"^a\d+  .*\n", shown(tmp_path / "m.npz", *arrays), flags=re.MULTILINE)[1:]
    assert printed == [f"{array!s}\n" for array in arrays.values()]


def test_strings_and_narrow_floats(tmp_path):
    strings = np.array([[b"it's", b"\x1b[0m\n"], [b"", b"\xff\\\"'"]])
    write_bundle(tmp_path / "m", {"s": strings.tolist(), "b": bfloat16([1.5, -2, 3])})
    assert shown(tmp_path / "m", "s[::-1]") == f"{strings[::-1]}\n"
    assert sliced(tmp_path / "m", "s[:, 1]").tolist() == strings[:, 1].tolist()
    assert shown(tmp_path / "m", "b[:2]") == "[ 1.5 -2. ]\n"
    assert sliced(tmp_path / "m", "b[::-2]").tolist() == [3, 1.5]


def test_a_slice_of_a_huge_tensor_reads_only_itself(tmp_path):
    header = b'{"w":{"dtype":"U8","shape":[1000000,1000000],"data_offsets":[0,1000000000000]}}'
    with open(tmp_path / "m.safetensors", "wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        file.seek(10 ** 12 - 2, io.SEEK_CUR)
        file.write(b"\1\2")
    assert shown(tmp_path / "m.safetensors", "w[-1, -3:]") == "[0 1 2]\n"
    assert shown(tmp_path / "m.safetensors", "w").endswith(" [0 0 0 ... 0 1 2]]\n")
    assert sliced(tmp_path / "m.safetensors", "w[::-100000, -1]").tolist() == [2] + [0] * 9
    assert "smaller slice" in refusal("--all", tmp_path / "m.safetensors", "w[:2]")


def test_all_prints_every_element(write):
    assert shown(write({"w": np.ones(2000)}), "--all", "w").count("1.") == 2000


@pytest.mark.parametrize("name", [
    "conv/bias", "layer_with_weights-0/bias", "layer_with_weights-0/bias/.ATTRIBUTES/VARIABLE_VALUE",
    "by-name/conv/bias", "npy/layer_with_weights-0/bias.npy",
    "variables/layer_with_weights-0/bias/value.npy"])
def test_any_name_or_path_serves(name):
    expected = np.load(io.BytesIO(smtool("cat", EXAMPLE_MODEL, "by-name/conv/bias/value.npy").data))
    assert shown(EXAMPLE_MODEL, name + "[2:][0]") == f"{expected[2]!s}\n"


def test_a_name_may_have_brackets(write):
    model = write({"w": [1, 2], "w[0]": [3, 4], "a%b": [5]})
    assert [shown(model, name) for name in ("w[0]", "w[0][1]", "w[1]", "a%b")] == [
        "[3. 4.]\n", "4.0\n", "2.0\n", "[5.]\n"]


@pytest.mark.parametrize("operand, advice", [
    ("embed_token.weight[0]", "did you mean embed_tokens.weight?"),
    ("layers/3/mlp/up_proj", "did you mean layers.3.mlp.up_proj.weight"),
    ("embed_tokens.weight[20]", "of shape [20,4]: index 20 is outside axis 0; give one from -20 to 19"),
    ("embed_tokens.weight[0,0,0]", "give 2 at most"),
    ("embed_tokens.weight[::0]", "a step cannot be 0"),
    ("embed_tokens.weight[1.5]", "such as [0]"),
    ("embed_tokens.weight[1:2:3:4]", "such as [0]"),
    ("embed_tokens.weight[[1,2]]", "only indexes and ranges"),
    ("embed_tokens.weight[]", "such as [0]"),
    ("embed_tokens.weight[0", "brackets do not pair"),
    ("embed_tokens.weight[...,...]", "only once"),
])
def test_a_bad_operand_gets_one_line_of_advice(write, operand, advice):
    assert advice in refusal(write(transformer()), operand)


def test_npy_takes_one_name_and_no_terminal(write):
    model = write({"a": [1], "b": [2]})
    assert "one NAME" in refusal("--npy", model, "a", "b")
    assert on_terminal("show", "--npy", model, "a") == ""


def test_every_type_is_shown_or_refused():
    model = FIXTURES / "all-dtypes"
    for line in lines("show", "--all", model)[1:-1]:
        result = smtool("show", model, line.split()[0], status=None)
        assert result.stdout if result.status == 0 else "no values to show" in result.stderr
