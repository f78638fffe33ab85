"""Weights of a state dict whose scales lie beside them."""
import io

import numpy as np
import pytest

from support.arrays import roles, rows
from support.editing import edit, keys
from support.findings import check, expect
from support.hub import write_json, write_pipeline, write_typed
from support.programs import smtool
from support.tree_reading import cat, cat_array, ls

RANDOM = np.random.default_rng(1)


def float8(*shape):
    """Codes of float8_e4m3fn without its NaN, and the numbers that they are."""
    codes = (RANDOM.integers(0, 127, shape) | RANDOM.integers(0, 2, shape) << 7).astype(np.uint8)
    codes.flat[0] = 0x80
    exponent, mantissa = (codes >> 3 & 15).astype(int), codes & 7
    size = np.where(exponent, (8 + mantissa) * 2.0 ** (exponent - 10), mantissa * 2.0 ** -9)
    return ("F8_E4M3", codes), np.where(codes >> 7, -size, size).astype(np.float32)


def scales(*shape):
    return RANDOM.uniform(1e-4, 1e-3, shape).astype(np.float32)


def spread(grid, block, shape):
    return grid.repeat(block[0], -2).repeat(block[1], -1)[..., :shape[-2], :shape[-1]]


def write_folder(folder, arrays, **quantization):
    write_typed(folder / "model.safetensors", arrays)
    if quantization:
        write_json(folder / "config.json", {"model_type": "toy", "quantization_config": quantization})
    return folder


def exported(model):
    return dict(np.load(io.BytesIO(smtool("cat", model, "export/weights.npz").data)))


@pytest.mark.parametrize("name, shape, grid, block, settings, axis", [
    ("weight_scale", (6, 10), (1, 1), (6, 10), {}, "-"),
    ("scale_weight", (6, 10), (1, 1), (6, 10), {}, "-"),
    ("weight_scale", (6, 10), (6, 1), (1, 10), {}, "0"),
    ("weight_scale_inv", (6, 10), (2, 2), (4, 8), {"weight_block_size": [4, 8]}, "0/4,1/8"),
    ("weight_scale_inv", (6, 10), (2, 2), (3, 5), {"weight_block_size": [3, 5]}, "0/3,1/5"),
    ("weight_scale_inv", (9, 16), (3, 2), (4, 8), {"weight_block_size": [4, 8]}, "0/4,1/8"),
    ("weight_scale_inv", (300, 256), (3, 2), (128, 128), {"weight_block_size": [128, 128]}, "0/128,1/128"),
    ("weight_scale_inv", (301, 256), (3, 2), (128, 128), {}, "0/128,1/128"),
    ("weight_scale_inv", (3, 6, 10), (3, 2, 2), (4, 8), {"weight_block_size": [4, 8]}, "1/4,2/8"),
    ("weight_scale", (6, 10), (6, 2), (1, 5), {"config_groups": {"g": {"weights": {"group_size": 5}}}},
     "1/5")])
def test_value_is_code_times_scale(tmp_path, name, shape, grid, block, settings, axis):
    codes, values = float8(*shape)
    factors = scales(*grid)
    model = write_folder(tmp_path / "model", {"fc.weight": codes, f"fc.{name}": factors,
                                              "fc.input_scale": scales(1)}, **settings)
    expected = values * spread(factors, block, shape)
    assert cat_array(model, "dequantized/fc.weight.npy").tobytes() == expected.tobytes()
    assert roles(model) == {"fc.weight": "weight", f"fc.{name}": "other", "fc.input_scale": "other"}
    assert rows(model, "quantization.tsv", "path")["fc.weight"]["axis"] == axis
    assert np.array_equal(exported(model)["fc.weight"], expected)
    copy = tmp_path / "copy.safetensors"
    edit(model, copy, "--cast", "float32")
    assert keys(copy) == ["fc.weight"] and np.array_equal(cat_array(copy, "npy/fc.weight.npy"), expected)


@pytest.mark.parametrize("dtype", ["U8", "F8_E8M0"])
def test_scales_that_are_exponents(tmp_path, dtype):
    codes, values = float8(2, 4)
    model = write_folder(tmp_path, {"w": codes, "w_scale_inv": (dtype, np.uint8([[120], [130]]))})
    assert np.array_equal(cat_array(model, "dequantized/w.npy"), values * [[2.0 ** -7], [8]])


def test_integers_are_decoded_only_on_the_word_of_the_config(tmp_path):
    arrays = {"fc.weight": np.int8([[1, 2], [3, 4]]), "fc.weight_scale": np.float32([[2], [4]]),
              "fc.weight_zero_point": np.int8([[1], [0]])}
    model = write_folder(tmp_path / "a", arrays, quant_method="compressed-tensors", format="int-quantized")
    assert exported(model)["fc.weight"].tolist() == [[0, 2], [12, 16]]
    edit(write_folder(tmp_path / "b", arrays), tmp_path / "b.npz", "--cast", "float32", status=2)


def test_scales_in_a_pipeline(tmp_path):
    codes, values = float8(2, 4)
    write_typed(write_pipeline(tmp_path) / "unet/diffusion_pytorch_model.safetensors",
                {"fc.weight": codes, "fc.weight_scale": np.float32([2])})
    assert np.array_equal(exported(tmp_path)["unet/fc.weight"], 2 * values)
    assert roles(tmp_path)["unet/fc.weight_scale"] == "other"


BYTES, WORDS, HALVES = np.ones((4, 2), np.uint8), np.ones((4, 2), np.int32), np.ones((1, 2), np.float16)


@pytest.mark.parametrize("scheme, arrays, settings", [
    ("GPTQ or AWQ", {"qweight": WORDS, "qzeros": WORDS, "scales": HALVES}, {}),
    ("awq", {"qweight": WORDS, "qzeros": WORDS, "scales": HALVES}, {"quant_method": "awq"}),
    ("bitsandbytes", {"weight": BYTES, "weight.absmax": scales(1), "weight.quant_map": scales(16)}, {}),
    ("bitsandbytes", {"weight": HALVES, "weight.absmax": scales(1)}, {}),
    ("bitsandbytes", {"weight": BYTES.astype(np.int8), "SCB": scales(4)}, {}),
    ("MLX", {"weight": WORDS.astype(np.uint32), "scales": HALVES, "biases": HALVES}, {}),
    ("compressed-tensors", {"weight_packed": WORDS, "weight_scale": HALVES}, {}),
    ("MXFP4", {"up_blocks": BYTES, "up_scales": BYTES}, {}),
    ("ModelOpt", {"weight": BYTES, "weight_scale": float8(4, 1)[0], "weight_scale_2": scales(1)}, {}),
    ("", {"_weight_qdata": float8(2, 2)[0], "w_scale": scales(1)}, {}),
    ("", {"weight": float8(2, 2)[0], "scale": scales(1), "scale_reciprocal": scales(1)}, {}),
    ("new", {"codes": WORDS}, {"quant_method": "new"}),
    ("", {"weight": float8(160, 4)[0], "weight_scale_inv": scales(2, 1)}, {})])
def test_packed_weights_are_named_and_never_taken_for_numbers(tmp_path, scheme, arrays, settings):
    arrays = {f"fc.{key}": value for key, value in arrays.items()} | {"fc.bias": scales(4)}
    model = write_folder(tmp_path / "model", arrays, **settings)
    assert f"1 weight packed{scheme and ' by '}{scheme}, which smfs" in cat(model, "summary.txt")
    assert list(roles(model).values()).count("weight") == 2
    assert ls(model, "export") == ["variables.npz", "variables.safetensors"]
    assert "cannot undo" in edit(model, tmp_path / "a.safetensors", "--cast", "float32", status=2).stderr
    edit(model, tmp_path / "a.safetensors", "--weights")
    assert keys(tmp_path / "a.safetensors") == sorted(arrays)


@pytest.mark.parametrize("extra", [{}, {"fc.weight_scale_inv": scales(3, 2)}])
def test_float8_without_the_scales_that_its_config_promises(tmp_path, extra):
    model = write_folder(tmp_path / "model", {"fc.weight": float8(6, 10)[0]} | extra, quant_method="fp8",
                         weight_block_size=[4, 8])
    expect(check(model, status=1), "error", "config_mismatch", "fc.weight has no scales that fit")
    edit(model, f"{tmp_path}/copy/", "--cast", "float32", status=2)


@pytest.mark.parametrize("name", ["a.npz", "a.ckpt"])
def test_no_copy_in_a_format_whose_readers_would_miss_the_scales(tmp_path, name):
    model = write_folder(tmp_path / "model", {"fc.weight": float8(2, 2)[0], "fc.weight_scale": scales(1)})
    assert "would lose its scales" in edit(model, tmp_path / name, status=2).stderr


def test_floats_beside_a_scale_are_weights(tmp_path):
    model = write_folder(tmp_path, {"fc.weight": scales(2, 2), "fc.weight_scale": scales(1),
                                    "fc.scale": scales(2), "plain.weight": float8(2, 2)[0]})
    assert set(roles(model).values()) == {"weight"} and "dequantized" not in ls(model)


@pytest.mark.parametrize("arrays", [{"weight": float8(2, 2)[0], "weight_scale": scales(1)},
                                    {"qweight": WORDS, "scales": HALVES}])
def test_no_edit_parts_a_weight_from_its_scales(tmp_path, arrays):
    model = write_folder(tmp_path / "model", {f"fc.{key}": value for key, value in arrays.items()})
    weight, factors = arrays
    for change in (["--drop", f"fc.{factors}"], ["--rename", f"fc.{weight}=out.{weight}"],
                   ["--sub", "scale=s"]):
        assert "would lose its scales" in edit(model, tmp_path / "a.safetensors", *change, status=2).stderr
    edit(model, tmp_path / "a.safetensors", "--rename", "fc=out")
    assert roles(tmp_path / "a.safetensors") == {f"out.{weight}": "weight", f"out.{factors}": "other"}
