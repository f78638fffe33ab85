"""smtool match: a weight that has arrived has to be applied in the same way."""
import numpy as np
import pytest

from support import keras, onnx
from support.matching import failures, match, reasons


def steps(text):
    """Nodes from "Op input ... output" with semicolons between."""
    return [onnx.node(op, inputs, output) for op, *inputs, output in map(str.split, text.split(";"))]


def unconfirmed(a, b):
    return {name: weight["placement"] for name, weight in match(a, b).items()
            if weight["placement"] != "confirmed"}


DENSE = "MatMul x w a; Add a u b; Relu b y"
AFFINE = "Mul x u a; Add a v b; Relu b c; MatMul c w y"
SHORTCUT = "MatMul x w a; LayerNormalization a u v n; MatMul n k b; Add b {} c; MatMul c m y"


@pytest.mark.parametrize("a, b, expected", [
    (DENSE, "MatMul x w a; Add u a b; Relu b y", {}),
    (DENSE, "Gemm x w u a; Relu a y", {}),
    (DENSE, "MatMul x w a; Sub a u b; Relu b y", {"u": "wrong"}),
    (DENSE, "MatMul x w a; Mul a u b; Relu b y", {"u": "wrong"}),
    (DENSE, "MatMul x w a; Relu a b; Add b u y", {"u": "wrong"}),
    (DENSE, "MatMul x w a; Add a u b; Add b u c; Relu c y", {"u": "unchecked"}),
    (AFFINE, "Div x u a; Add a v b; Relu b c; MatMul c w y", {"u": "wrong"}),
    (AFFINE, "Add x v a; Mul a u b; Relu b c; MatMul c w y", {"v": "wrong"}),
    ("Sub x u a; Div a v y", "Sub x v a; Div a u y", {"u": "wrong", "v": "wrong"}),
    ("MatMul x w a; Concat u a y", "MatMul x w a; Concat a u y", {"u": "wrong"}),
    ("MatMul x w a; Concat x a y", "MatMul x w a; Concat a x y", {"w": "wrong"}),
    ("MatMul x w a; LayerNormalization a u b; Relu b c; MatMul c k y",
     "MatMul x w a; Relu a b; LayerNormalization b u c; MatMul c k y", {"u": "wrong"}),
    (SHORTCUT.format("a"), SHORTCUT.format("n"), {"m": "unchecked"})])
def test_the_same_weights_in_another_graph(write, draw, a, b, expected):
    arrays = {"w": draw(4, 4), "k": draw(4, 4), "m": draw(4, 2), "u": draw(4), "v": draw(4)}
    arrays = {name: array for name, array in arrays.items() if name in a.split()}
    a, b = write(arrays, steps(a)), write(arrays, steps(b))
    assert unconfirmed(a, a) == {}
    found = unconfirmed(a, b)
    assert expected.items() <= found.items() and bool(found) == bool(expected)


def test_a_name_says_that_a_bias_is_added(write, draw):
    kernel, bias = draw(4, 3), draw(3)
    a = write({"fc.weight": kernel.T, "fc.bias": bias})
    b = write({"w": kernel, "u": bias}, steps("MatMul x w a; Mul a u y"))
    assert reasons(a, b) == {"fc.bias": "B multiplies by it, where A adds it; do as A does"}


@pytest.mark.parametrize("factors, expected", [
    ({"alpha": 1.0}, {}), ({"alpha": 0.5}, {"w": "unchecked"}), ({"beta": 0.0}, {"u": "wrong"})])
def test_the_factors_of_a_gemm(write, draw, factors, expected):
    arrays = {"w": draw(4, 3), "u": draw(3)}
    b = write(arrays, [onnx.node("Gemm", ["x", "w", "u"], "y", **factors)])
    assert unconfirmed(write(arrays, steps("Gemm x w u y")), b) == expected


@pytest.mark.parametrize("op", ["Add", "PRelu"])
def test_a_vector_runs_along_the_channels(write, draw, op):
    kernel, vector = draw(4, 3, 3, 3), draw(4, 1, 1)
    nodes = steps(f"Conv x w a; {op} a u y")
    a = write({"w": kernel, "u": vector}, nodes)
    assert unconfirmed(a, write({"w": kernel, "u": vector[None]}, nodes)) == {}
    assert unconfirmed(a, write({"w": kernel, "u": vector.ravel()}, nodes)) == {"u": "wrong"}


def write_keras(path, shape, layers, saved):
    config = keras.sequential(keras.layer("InputLayer", "input", batch_shape=[None, *shape]), *layers)
    empty = {f"layers/{group}/vars": None for group, arrays in saved.items() if not len(arrays)}
    return keras.write_keras(path, config, empty | {
        f"layers/{group}/vars/{number}": array
        for group, arrays in saved.items() for number, array in enumerate(arrays)})


@pytest.mark.parametrize("axis, count", [(3, 0), ([3], 0), (1, 4)])
def test_the_axis_of_a_batch_normalization(tmp_path, draw, axis, count):
    conv = keras.layer("Conv2D", "conv2d", filters=4, kernel_size=[3, 3], strides=[1, 1], padding="same",
                       dilation_rate=[1, 1], data_format="channels_last", use_bias=False)
    saved = {"conv2d": [draw(3, 3, 2, 4)], "batch_normalization": np.abs(draw(4, 4))}
    a, b = (write_keras(tmp_path / name, [4, 4, 2],
                        [conv, keras.layer("BatchNormalization", "bn", axis=own, epsilon=0.001)], saved)
            for name, own in (("a.keras", -1), ("b.keras", axis)))
    assert len(reasons(a, b)) == count


def test_a_sequence_is_read_in_the_same_direction(tmp_path, write, draw):
    saved = {"simple_rnn": [], "simple_rnn/cell": [draw(3, 4), draw(4, 4)]}
    arrays = {"w": draw(1, 4, 3), "r": draw(1, 4, 4)}
    layers = [keras.layer("SimpleRNN", "rnn", units=4, use_bias=False, go_backwards=way)
              for way in (False, True)]
    configs = [write_keras(tmp_path / f"{n}.keras", [5, 3], [layer], saved) for n, layer in enumerate(layers)]
    graphs = [write(arrays, [onnx.node("RNN", ["x", "w", "r"], "y", direction=way)])
              for way in ("forward", "reverse")]
    for forward, backward in configs, graphs:
        assert unconfirmed(backward, backward) == {}
        assert list(unconfirmed(forward, backward).values()) == ["wrong"] * 2


@pytest.mark.parametrize("resets_after, count", [(1, 0), (0, 2)])
def test_a_gru_resets_where_pytorch_does(write, draw, resets_after, count):
    kernel, recurrent = draw(3, 4, 5), draw(3, 4, 4)
    a = write({"rnn.weight_ih_l0": kernel.reshape(12, 5), "rnn.weight_hh_l0": recurrent.reshape(12, 4)})
    b = write({"w": kernel[[1, 0, 2]].reshape(1, 12, 5), "r": recurrent[[1, 0, 2]].reshape(1, 12, 4)},
              [onnx.node("GRU", ["x", "w", "r"], "y", linear_before_reset=resets_after)])
    assert len(reasons(a, b)) == count


def fused_attention(write, kernel, order, sizes):
    nodes = [*steps("MatMul x w a; Reshape a sizes b"), onnx.node("Split", ["b"], order),
             *steps("MatMul q k s; Softmax s p; MatMul p v y")]
    return write({"w": kernel, "sizes": np.int64(sizes)}, nodes)


@pytest.mark.parametrize("order, sizes, expected", [
    ("q,k,v", [5, 3, 2, 4], {}), ("k,q,v", [1, 5, 3, 2, 4], {"w": "wrong"}),
    ("q,k,v", [1, 5, 2, 3, 4], {"w": "unchecked"})])
def test_a_fused_projection_is_sliced_in_the_same_way(write, draw, order, sizes, expected):
    kernel = draw(8, 24)
    a = fused_attention(write, kernel, "q,k,v", [1, 5, 3, 2, 4])
    assert unconfirmed(a, fused_attention(write, kernel, order, sizes)) == expected


@pytest.mark.parametrize("between", ["LRN a b", "Concat a a b"])
def test_a_transposition_before_a_flatten_is_not_lost_unseen(write, draw, between):
    arrays = {"k": draw(4, 3, 3, 3), "w": draw(72, 5)}
    before, after = steps(f"Conv x k a; {between}"), steps("Flatten c d; MatMul d w y")
    turned = write(arrays, [*before, onnx.node("Transpose", ["b"], "c", perm=[0, 2, 3, 1]), *after])
    plain = write(arrays, [*before, *steps("Identity b c"), *after])
    assert unconfirmed(turned, turned) == {}
    assert unconfirmed(turned, plain) == {"w": "unchecked"}


@pytest.mark.parametrize("rows, expected", [(4, {}), (36, {"dense/kernel": "unchecked"})])
def test_names_alone_do_not_rule_out_a_flatten(write, draw, rows, expected):
    conv, dense = draw(3, 3, 2, 4), draw(rows, 5)
    a = write({"conv/kernel": conv, "dense/kernel": dense})
    b = write({"conv.weight": conv.transpose(3, 2, 0, 1), "fc.weight": dense.T})
    assert unconfirmed(a, b) == expected


def channels_first(rows, channels):
    return rows.reshape(-1, channels, *rows.shape[1:]).swapaxes(0, 1).reshape(rows.shape)


@pytest.mark.parametrize("parts, channels", [("a b", 9), ("x b", 7), ("a x b", 11), (None, 9)])
def test_rows_after_joined_channels_pass_in_either_order_unchecked(write, draw, parts, channels):
    first, second, dense = draw(4, 2, 3, 3), draw(5, 2, 1, 1), draw(13 * channels, 3)
    state = {"first.weight": first, "second.weight": second, "fc.weight": dense.T}
    if parts:
        nodes = [*steps(f"Conv x k a; Conv x m b; Concat {parts} c"),
                 onnx.node("Transpose", ["c"], "d", perm=[0, 2, 3, 1]), *steps("Flatten d e; MatMul e w y")]
        source = write({"k": first, "m": second, "w": dense}, nodes)
        assert unconfirmed(source, source) == {}
    else:
        source = write({"conv2d/kernel": first.transpose(2, 3, 1, 0), "dense/kernel": dense,
                        "conv2d_1/kernel": second.transpose(2, 3, 1, 0)})
    for rows in dense, channels_first(dense, channels):
        port = write(state | {"fc.weight": rows.T})
        assert unconfirmed(source, port).get("w" if parts else "dense/kernel") == "unchecked"
        assert unconfirmed(port, source).get("fc.weight") == "unchecked"
        assert not failures(match(source, port))
    assert failures(match(source, write(state | {"fc.weight": np.roll(dense, 1, 0).T})))


def test_a_vector_is_not_confirmed_if_only_the_kernel_after_it_is_reordered(write, draw):
    conv, scale, dense = draw(3, 3, 2, 4), draw(36), draw(36, 5)
    a = write({"conv2d/kernel": conv, "layer_normalization/gamma": scale, "dense/kernel": dense})
    b = write({"conv.weight": conv.transpose(3, 2, 0, 1), "norm.weight": scale,
               "fc.weight": channels_first(dense, 4).T})
    assert "have to be reordered" in match(a, b)["layer_normalization/gamma"]["open"]


@pytest.mark.parametrize("between, expected", [("Identity b c", "wrong"), ("Reshape b sizes c", "unchecked")])
def test_groups_after_a_flatten_leave_the_order_unknown(write, draw, between, expected):
    conv, scale, dense = draw(4, 2, 3, 3), draw(36), draw(36, 5)
    nodes = steps(f"Conv x k a; Flatten a b; {between}; ReduceMean c m; Sub c m d; Mul d d e; "
                  "ReduceMean e v; Sqrt v s; Div d s n; Mul n u f; MatMul f w y")
    a = write({"k": conv, "u": scale, "w": dense, "sizes": np.int64([-1, 2, 18])}, nodes)
    b = write({"conv2d/kernel": conv.transpose(2, 3, 1, 0), "layer_normalization/gamma": scale,
               "dense/kernel": dense})
    assert unconfirmed(a, b)["w"] == expected


def test_the_first_step_of_an_unrolled_gru_may_multiply_by_a_bias(write, draw):
    kernel, bias = draw(5, 12), draw(2, 12)
    pieces = {"w": kernel, "b": bias[0], "z": bias[1, :4], "r": bias[1, 4:8], "n": bias[1, 8:]}
    step = write(pieces, steps("Gemm x w b a; Add a z c; Sigmoid c d; Add a r e; Sigmoid e f; Mul f n g; "
                               "Mul d g y"))
    layer = write({"gru/kernel": kernel, "gru/recurrent_kernel": draw(4, 12), "gru/bias": bias})
    assert unconfirmed(step, layer)["n"] == "unchecked"
