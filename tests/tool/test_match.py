"""smtool match: verdicts on layouts and types, the report, damage, and scale."""
import json
import pty

import numpy as np
import pytest

from support import tflite
from support.bundle import flip_byte, write_bundle
from support.fixtures import FIXTURES
from support.matching import failures, match, write_converted, write_npz
from support.programs import smtool
from support.tensor import Sparse

CONVERSIONS = FIXTURES / "conversions"


@pytest.fixture
def compare(tmp_path):
    def compare(a, b, *options):
        return match(*options, write_npz(tmp_path / "a.npz", a), write_npz(tmp_path / "b.npz", b))
    return compare


def test_the_report_is_aligned_with_problems_last():
    result = smtool("match", CONVERSIONS / "cnn.keras", CONVERSIONS / "cnn-port.safetensors", status=1)
    assert result.stderr == ""
    assert result.stdout.splitlines()[-4:] == [
        "wide/bias             4.bias          exact",
        "norm/moving_variance  1.running_var   exact    unchecked: B records no epsilon",
        "wide/kernel           4.weight        suspect  reshaped to the transposed shape, not transposed",
        "1 of 9 weights did not arrive intact: 1 suspect."]


def test_json_gives_the_place_of_a_difference_in_a(tmp_path, draw):
    kernel = draw(20, 12)
    kernel[3, 2] = 1
    changed = kernel.copy()
    changed[3, 2] = 1.25
    a = write_npz(tmp_path / "a.npz", {"w": kernel})
    b = write_npz(tmp_path / "b.npz", {"v": changed.T, "x": draw(7)})
    assert json.loads(smtool("match", "--json", a, b, status=1).data) == {
        "matched": False, "only_in_b": ["x"], "unexplained_in_b": [],
        "weights": [{"a": "w", "b": ["v"], "verdict": "differs", "how": ["transposed"], "axes": [1, 0],
                     "differing": 1, "max_abs": 0.25, "at": [3, 2], "reason": None,
                     "placement": "unchecked", "open": None,
                     "error": pytest.approx(0.25 / np.linalg.norm(kernel))}]}


def test_what_b_has_besides_does_not_fail(compare, draw):
    kernel = draw(4, 5)
    assert compare({"w": kernel}, {"v": kernel, "more": draw(4, 5)})["w"]["verdict"] == "exact"


@pytest.mark.parametrize("shape, axes", [((2100, 2300), (1, 0)), ((3, 3, 130, 70), (3, 2, 0, 1)),
                                         ((5, 6, 7), (2, 0, 1)), ((2, 3, 3, 5, 4), (4, 3, 0, 1, 2))])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_the_least_change_to_one_element_is_seen_in_any_tile(compare, draw, shape, axes, dtype):
    kernel = draw(*shape).astype(dtype)
    assert compare({"w": kernel}, {"v": kernel.transpose(axes).copy()})["w"]["axes"] == list(axes)
    at = tuple(length - 2 for length in shape)
    changed = kernel.copy()
    changed[at] += np.spacing(changed[at]) * (5 if dtype == "float32" else 1)
    found = compare({"w": kernel}, {"v": changed.transpose(axes).copy()})["w"]
    assert (found["verdict"], found["differing"], found["at"]) == ("differs", 1, list(at))


def test_a_cast_may_round_and_no_more(compare, draw):
    kernel = draw(9, 7)
    kernel[4, 4] = 1
    half = kernel.astype(np.float16)
    assert compare({"w": kernel}, {"v": half})["w"]["verdict"] == "rounded"
    half[4, 4] += 2**-10
    assert compare({"w": kernel}, {"v": half})["w"]["verdict"] == "differs"


@pytest.mark.parametrize("tiny, verdict", [(1e-7, "rounded"), (3e-7, "differs")])
def test_onnx_may_raise_a_tiny_number_for_float16(compare, draw, tiny, verdict):
    kernel = draw(9, 7)
    half = kernel.astype(np.float16)
    kernel[4, 4], half[4, 4] = 1e-12, tiny
    assert compare({"w": kernel}, {"v": half})["w"]["verdict"] == verdict


@pytest.mark.parametrize("precision", ["int8", "uint8"])
@pytest.mark.parametrize("steps, verdict", [(0, "rounded"), (2, "differs")])
def test_quantization_may_move_an_element_by_one_step(tmp_path, draw, precision, steps, verdict):
    kernel = draw(6, 40) / 4
    kernel[:, :2] = -1, 1
    port = write_converted(tmp_path, {"v": kernel}, precision)
    kernel[2, 5] += steps / 127
    found = match(write_npz(tmp_path / "a.npz", {"w": kernel}), port)["w"]
    assert (found["verdict"], found["how"]) == (verdict, ["quantized"])


@pytest.mark.parametrize("a, b, verdict", [
    (np.nan, np.nan, "exact"), (np.nan, 0, "differs"), (0, np.nan, "differs"),
    (np.inf, np.inf, "exact"), (np.inf, -np.inf, "differs"), (0.0, -0.0, "exact")])
@pytest.mark.parametrize("at", [0, 17])
def test_a_nan_matches_only_a_nan(compare, draw, a, b, verdict, at):
    first = draw(40)
    second = first.copy()
    first[at], second[at] = a, b
    assert compare({"w": first}, {"v": second}, "--atol", "1e-3")["w"]["verdict"] == verdict


def test_large_integers_are_compared_exactly(compare):
    table = np.arange(40).reshape(5, 8) + 2**60
    assert list(failures(compare({"w": table}, {"v": table + (table == 2**60 + 9)}))) == ["w"]


def test_tolerances(compare, draw):
    kernel = draw(8, 9)
    assert failures(compare({"w": kernel}, {"v": kernel + 1e-4})) == {"w": "differs"}
    assert compare({"w": kernel}, {"v": kernel + 1e-4}, "--atol", "2e-4")["w"]["verdict"] == "rounded"
    assert compare({"w": kernel}, {"v": kernel * 1.01}, "--rtol", "0.02")["w"]["verdict"] == "rounded"


def test_only_equal_weights_share_a_counterpart(compare, draw):
    bias = draw(32)
    assert failures(compare({"p": bias, "q": bias}, {"v": bias})) == {}
    assert failures(compare({"p": bias, "q": bias + 1e-4}, {"v": bias}, "--atol", "1e-3")) == {"q": "missing"}


@pytest.mark.parametrize("shape, spoil, reason", [
    ((6, 10), lambda w: w.reshape(10, 6), "reshaped to the transposed shape"),
    ((3, 3, 8, 16), lambda w: w.transpose(3, 2, 1, 0), "height and width"),
    ((3, 3, 3, 4, 6), lambda w: w.transpose(4, 3, 0, 2, 1), "depth, height and width"),
    ((6, 10), lambda w: np.random.default_rng(2).permutation(w.ravel()).reshape(6, 10), "nothing explains"),
    ((3, 3, 8, 16), lambda w: w[::-1, ::-1], "order")])
def test_suspect_layouts(compare, draw, shape, spoil, reason):
    kernel = draw(*shape)
    found = compare({"kernel": kernel}, {"v": spoil(kernel).copy()})["kernel"]
    assert found["verdict"] == "suspect" and reason in found["reason"]


@pytest.mark.parametrize("others, square", [((0, 1), (1, 0)), ((1, 0), (0, 1)),
                                            ((3, 2, 0, 1), (2, 3, 0, 1))])
def test_a_square_kernel_must_go_the_way_of_the_others(compare, draw, others, square):
    window = (3, 3) * (len(square) == 4)
    a = {f"{n}/kernel": draw(*window, 8, 8 + 4 * n) for n in range(4)}
    b = {name: kernel.transpose(others).copy() for name, kernel in a.items()}
    assert failures(compare(a, b)) == {}
    b["0/kernel"] = a["0/kernel"].transpose(square).copy()
    assert list(failures(compare(a, b))) == ["0/kernel"]
    nameless = {f"w{n}": kernel for n, kernel in enumerate(b.values())}
    assert failures(compare(a, nameless)) == {"0/kernel": "suspect"}


def test_a_recurrent_port_from_keras_to_pytorch(compare, draw):
    def gates(array):
        update, reset, candidate = np.split(array.T, 3)
        return np.concatenate([reset, update, candidate])

    a = {"gru/kernel": draw(5, 18), "gru/recurrent_kernel": draw(6, 18), "gru/bias": draw(2, 18)}
    b = {"weight_ih": gates(a["gru/kernel"]), "weight_hh": gates(a["gru/recurrent_kernel"]),
         "bias_ih": gates(a["gru/bias"][0]), "bias_hh": gates(a["gru/bias"][1])}
    assert failures(compare(a, b)) == failures(compare(b, a)) == {}
    b["bias_hh"][7] += 1
    assert failures(compare(a, b)) == {"gru/bias": "differs"}


def test_one_wrong_element_in_a_tensor_that_holds_two_weights(compare, draw):
    a = {"forward": draw(24, 5), "backward": draw(24, 5)}
    both = np.stack(list(a.values()))
    both[1, 7, 2] += 1
    assert failures(compare(a, {"both": both})) == {"backward": "differs"}


def test_the_two_biases_of_an_lstm_may_be_summed(compare, draw):
    a = {"bias_ih_l0": draw(24), "bias_hh_l0": draw(24)}
    assert {w["verdict"] for w in compare(a, {"bias": sum(a.values())}).values()} == {"folded"}
    assert failures(compare(a, {"bias": a["bias_ih_l0"]})) == {"bias_hh_l0": "missing"}


def test_a_sum_in_b_must_account_for_all_of_a_weight(compare, draw):
    b = {"bias_ih_l0": draw(24), "bias_hh_l0": draw(24)}
    assert failures(compare({"bias": sum(b.values())}, b)) == {}
    assert list(failures(compare({"bias": np.concatenate([sum(b.values()), draw(24)])}, b))) == ["bias"]


def test_rows_after_a_flatten_may_be_reordered(compare, draw):
    a = {"conv/kernel": draw(3, 3, 2, 8), "dense/kernel": draw(4 * 5 * 8, 6)}
    b = {"conv": a["conv/kernel"].transpose(3, 2, 0, 1),
         "dense": a["dense/kernel"].reshape(4, 5, 8, 6).transpose(3, 2, 0, 1).reshape(6, -1)}
    found = compare(a, b)["dense/kernel"]
    assert found["verdict"] == "exact" and "Flatten" in found["reason"]


def test_thousands_of_tensors_of_one_shape(tmp_path, draw):
    kernels = draw(3000, 6, 8)
    ported = kernels.swapaxes(1, 2).astype(np.float16)
    ported[1234, 0, 0] += 1
    a = write_bundle(tmp_path / "a", {f"w{n}": kernel for n, kernel in enumerate(kernels)})
    b = write_bundle(tmp_path / "b", {f"v{n}": kernel for n, kernel in enumerate(ported[::-1])})
    weights = match(a, b)
    assert failures(weights) == {"w1234": "differs"}
    assert all(weights[f"w{n}"]["b"] == [f"v{2999 - n}"] for n in range(3000))


@pytest.mark.parametrize("side", ["a", "b"])
def test_damage_is_neither_a_pass_nor_a_loss(tmp_path, draw, side):
    kernel = draw(100, 90)
    a, b = write_bundle(tmp_path / "a", {"w": kernel}), write_bundle(tmp_path / "b", {"v": kernel.T})
    flip_byte(tmp_path / f"{side}.data-00000-of-00001", 5000)
    result = smtool("match", a, b, status=2)
    assert "cannot read" in result.stderr and "exact" not in result.stdout


def test_a_model_without_weights_is_refused(tmp_path):
    a = write_bundle(tmp_path / "a", {"global_step": 7})
    assert "no weights" in smtool("match", a, a, status=2).stderr


def test_a_terminal_shows_progress(tmp_path):
    zeros = write_bundle(tmp_path / "a", {"w": Sparse("float32", [1 << 25])})
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as reader, open(terminal, "wb", buffering=0) as writer:
        smtool("match", zeros, zeros, stderr=writer)
        writer.write(b"END")
        shown = b""
        while not shown.endswith(b"END"):
            shown += reader.read(4096)
    assert b"matching" in shown and shown.endswith(b"\r\033[KEND")


@pytest.mark.parametrize("bias", [np.zeros(16), np.ones(24), np.repeat([0., 1., 0., 0.], 8)])
@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize("at", [0, 5])
def test_equal_values_elsewhere_do_not_cover_for_a_wrong_element(compare, bias, copies, at):
    a = {f"{n}/bias": bias for n in range(copies)}
    b = {f"b{n}": bias.copy() for n in range(copies)}
    b["b0"][at] += 0.5
    assert list(failures(compare(a, b)).values()) == ["differs"]


@pytest.mark.parametrize("other", [16, 8])
def test_a_bias_of_zeros_that_a_port_left_as_it_was_drawn(compare, draw, other):
    a = {"p/bias": np.zeros(16), "q/bias": np.zeros(other)}
    assert failures(compare(a, {"q": a["q/bias"], "more": draw(5)})) == {}
    assert list(failures(compare(a, {"q": a["q/bias"], "p": draw(16)})).values()) == ["suspect"]


def test_a_kernel_that_was_zeroed_and_then_quantized(tmp_path, draw):
    port = tmp_path / "b.tflite"
    port.write_bytes(tflite.model([tflite.tensor("v", "int8", (6, 8), bytes(48),
                                                 quantization=tflite.channels([1.0], [0]))]))
    assert failures(match(write_npz(tmp_path / "a.npz", {"w": np.zeros((6, 8))}), port)) == {}
    assert list(failures(match(write_npz(tmp_path / "a.npz", {"w": draw(6, 8)}), port))) == ["w"]
