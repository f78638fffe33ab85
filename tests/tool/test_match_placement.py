"""smtool match: what the second stage says, and what it must let through."""
import json

import numpy as np
import pytest

from support import onnx, tflite
from support.fixtures import FIXTURES
from support.matching import failures, match, reasons, write_npz
from support.programs import smtool
from support.uses import unpack_uses

node = onnx.node


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return unpack_uses(tmp_path_factory.mktemp("uses"))


def report(*arguments, status=0):
    return smtool("match", *arguments, status=status).stdout.splitlines()


@pytest.mark.parametrize("a, b", [
    (f"keras/{name}{version}.{suffix}", f"keras/{name}{version}{target}")
    for name in ("image", "text") for version, suffix in (("2", "h5"), ("3", "keras"))
    for target in ("-export", ".pb", ".tflite")] + [
    (f"torch/{name}{source}", f"torch/{name}-{target}.onnx")
    for name in ("image", "text") for source in (".safetensors", "-14.onnx") for target in ("18", "dynamo")])
def test_real_conversions_pass(made, a, b):
    assert failures(match(made / a, made / b)) == {}


@pytest.mark.parametrize("name", ["cnn", "chain", "kinds"])
def test_a_config_and_a_graph_tell_all(name):
    smtool("match", "--strict", FIXTURES / f"conversions/{name}.keras",
           FIXTURES / f"conversions/{name}-float32.tflite")


def test_the_last_sentence_claims_no_more_than_was_shown(write, draw):
    kernels = draw(2, 4, 4)
    a = write({"p.weight": kernels[0], "q2.weight": kernels[1], "fc.weight": draw(3, 4)})
    assert report("--strict", a, a)[-1] == "All 3 weights arrived, in the right place."
    a = write({"fc1.weight": kernels[0], "fc2.weight": kernels[1], "fc.weight": kernels[0][:3] + 1})
    b = write({"x.weight": kernels[0], "y.weight": kernels[1], "z.weight": kernels[0][:3] + 1,
               "more.weight": draw(2, 3)})
    lines = report(a, b)
    assert lines == report("--strict", a, b, status=1)
    assert lines[1].endswith("unchecked: A does not record the order of its layers")
    assert lines[-1] == ("All 3 weights arrived, 1 in the right place. For 2 the files do not tell. "
                         "B has 1 new layer besides.")


def test_repeats_are_folded_and_problems_come_last(write, draw):
    a = {f"layers.{n}.fc{part}.weight": draw(4, 4) for n in range(12) for part in (1, 2, 3)}
    b = a | {"layers.10.fc3.weight": a["layers.10.fc3.weight"].T}
    lines = [" ".join(line.split()) for line in report(write(a), write(b), status=1)]
    assert [line.split()[0] for line in lines[:2]] == [
        "layers.{0..9,11}.fc{1..3}.weight", "layers.10.fc{1,2}.weight"]
    assert lines[2].endswith("misplaced transposed (1,0); its inputs and outputs are swapped; "
                             "lay it out as [out,in]")


def test_a_gru_is_told_the_order_of_its_gates(write, draw):
    kernel, recurrent = draw(5, 12), draw(4, 12)
    wrong = reasons(write({"gru/kernel": kernel, "gru/recurrent_kernel": recurrent}),
                    write({"rnn.weight_ih_l0": kernel.T, "rnn.weight_hh_l0": recurrent.T}))
    assert [reason.split("; ")[1] for reason in wrong.values()] == ["put the gates in the order r, z, n"] * 2


def test_a_symmetric_kernel_fits_either_way_round(write, draw):
    half = draw(40, 40)
    for kernel in np.eye(40), half + half.T:
        smtool("match", "--strict", write({"fc/kernel": kernel}), write({"fc.weight": kernel}))


def test_a_weight_that_no_output_needs(write, draw):
    arrays = {"w": draw(3, 4), "v": draw(3, 4)}
    uses_w, uses_v = (write(arrays, [node("MatMul", ["x", name], "y")]) for name in "wv")
    assert "no output of B depends on it" in reasons(uses_w, uses_v)["w"]
    smtool("match", "--strict", uses_w, write({"w": arrays["w"]}, [node("MatMul", ["x", "w"], "y")]))


def attention(query, key, value):
    return [node("MatMul", ["x", query], "q"), node("MatMul", ["x", key], "k"),
            node("MatMul", ["x", value], "v"), node("Transpose", ["k"], "t", perm=[0, 2, 1]),
            node("MatMul", ["q", "t"], "s"), node("Softmax", ["s"], "p", axis=-1),
            node("MatMul", ["p", "v"], "y")]


@pytest.mark.parametrize("order, wrong", [("abc", ""), ("bac", "ab"), ("acb", "bc")])
def test_a_graph_shows_query_key_and_value(write, draw, order, wrong):
    arrays = {name: draw(4, 4) for name in "abc"}
    b = write(arrays, attention(*order))
    assert "".join(reasons(write(arrays, attention(*"abc")), b)) == wrong
    names = {f"{word}.weight": arrays[name].T for word, name in zip(("query", "key", "value"), "abc")}
    assert len(reasons(write(names), b)) == len(wrong)


@pytest.mark.parametrize("merge, is_seen", [
    ([node("Concat", ["p", "q"], "y")], True),
    ([node("Relu", ["p"], "r"), node("Mul", ["r", "q"], "y")], True),
    ([node("Sub", ["p", "q"], "y")], False)])
def test_branches_that_changed_places_are_never_confirmed(write, draw, merge, is_seen):
    first, second = draw(2, 3, 4)
    nodes = [node("MatMul", ["x", "u"], "p"), node("MatMul", ["x", "v"], "q"), *merge]
    a, b = write({"u": first, "v": second}, nodes), write({"u": second, "v": first}, nodes)
    assert {weight["placement"] for weight in match(a, b).values()} == {"wrong" if is_seen else "unchecked"}


def test_the_nodes_of_an_export_keep_the_names_of_the_modules(write, draw):
    kernels = draw(2, 4, 4)
    nodes = [node("MatMul", [given, f"c{n}"], result) + onnx.wire.delimited(3,
                                                                            f"/blocks/blocks.{n}/fc/MatMul")
             for n, (given, result) in enumerate([("x", "h"), ("h", "y")])]
    a = write({f"blocks.{n}.fc.weight": kernel.T for n, kernel in enumerate(kernels)})
    smtool("match", "--strict", a, write({"c0": kernels[0], "c1": kernels[1]}, nodes))
    assert len(reasons(a, write({"c0": kernels[1], "c1": kernels[0]}, nodes))) == 2


def test_the_default_export_keeps_them_in_its_metadata(write, draw):
    def named(module, *arguments):
        scopes = repr(["", "mlp", module, "linear"]).encode()
        return node("MatMul", *arguments) + onnx.wire.mapping(9, {"pkg.torch.onnx.name_scopes": scopes})

    first, second = draw(2, 4, 6)
    nodes = [named("mlp.a", ["x", "c0"], "p"), named("mlp.b", ["x", "c1"], "q"), node("Sub", ["p", "q"], "y")]
    a = write({"mlp.a.weight": first.T, "mlp.b.weight": second.T})
    smtool("match", "--strict", a, write({"c0": first, "c1": second}, nodes))
    assert len(reasons(a, write({"c0": second, "c1": first}, nodes))) == 2


def test_a_skip_connection_is_joined_on_the_same_side(write, draw):
    arrays = {"u": draw(3, 4), "v": draw(4, 5)}
    a, b = (write(arrays, [node("MatMul", ["x", "u"], "p"), node("MatMul", ["p", "v"], "q"),
                           node("Concat", order, "y")]) for order in ("pq", "qp"))
    assert list(reasons(a, b)) == ["u", "v"]


@pytest.mark.parametrize("order, count", [("qkv", 0), ("kqv", 2), ("qvk", 2)])
def test_fused_projections_keep_their_order(write, draw, order, count):
    kernels = dict(zip("qkv", draw(3, 4, 4)))
    a = write({f"{name}_proj.weight": kernel for name, kernel in kernels.items()})
    fused = np.concatenate([kernels[name] for name in order])
    nodes = [node("Gemm", ["x", "c"], "all", transB=1), node("Split", ["all"], "q,k,v"),
             *attention(*"abc")[3:]]
    for b in write({"qkv_proj.weight": fused}), write({"c": fused}, nodes):
        assert len(reasons(a, b)) == count
        assert smtool("match", "--strict", a, b, status=None).status == bool(count)


def test_projections_with_an_axis_for_the_heads_keep_their_order_too(write, draw):
    kernels = dict(zip(["query", "key", "value"], draw(3, 4, 2, 3)))
    a = write({f"{name}/kernel": kernel for name, kernel in kernels.items()})
    fused = np.concatenate([kernels[name].reshape(4, 6) for name in ("key", "query", "value")], axis=1)
    assert list(reasons(a, write({"qkv/kernel": fused}))) == ["key/kernel", "query/kernel"]


def test_the_halves_of_a_kernel_may_not_change_places(write, draw):
    kernel = draw(3, 8, 3, 3)
    a, b = (write({"c": array}, [node("Conv", ["x", "c"], "y")]) for array in (kernel, np.roll(kernel, 4, 1)))
    assert list(failures(match(a, b))) == ["c"]


def test_the_heads_of_an_attention_stay_together(write, draw, made):
    smtool("cp", made / "keras/text3.keras", "export/weights.npz", made / "text3.npz")
    weights = dict(np.load(made / "text3.npz"))
    name = next(name for name in weights if name.endswith("query/kernel"))
    inputs = len(weights[name])
    for axes, count in ((1, 2, 0), 0), ((2, 1, 0), 1):
        port = {key: array for key, array in weights.items() if key != name}
        port["query.weight"] = weights[name].transpose(axes).reshape(-1, inputs)
        assert len(failures(match(made / "keras/text3.keras", write(port)))) == count


def test_an_exporter_may_work_out_a_temperature(write):
    a = write({"logit_scale": 2.6592})
    for value, passes in (np.exp(np.float32(2.6592)), True), (np.float32(14), False):
        assert (not failures(match(a, write({"c": value}, [node("Mul", ["x", "c"], "y")])))) == passes


def test_a_missing_weight_is_told_what_has_its_name(write, draw):
    table = draw(9, 4)
    found = match(write({"head.weight": table}), write({"head.weight": table[:7]}))["head.weight"]
    assert found["reason"] == "shape [9,4], but B has [7,4] under its name"


def test_layers_that_were_only_renumbered_pass(write, draw):
    kernels = draw(4, 5, 5)
    a, b = (write({f"{n + first}.weight": kernel for n, kernel in enumerate(kernels)}) for first in (1, 0))
    assert failures(match(a, b)) == {}


def test_normalizations_that_were_folded_crosswise(write, draw):
    kernels, scales = draw(2, 4, 4, 3, 3), draw(2, 4) + 2
    a = {f"{name}{n}.{part}": array for n in (0, 1) for name, part, array in [
        ("conv", "weight", kernels[n]), ("bn", "running_var", scales[n]),
        ("bn", "running_mean", np.zeros(4))]}
    for order, count in ((0, 1), 0), ((1, 0), 2):
        b = {f"c{n}": kernels[n] / np.sqrt(scales[order[n]] + 1e-5)[:, None, None, None] for n in (0, 1)}
        assert len(reasons(write(a), write(b))) == count


@pytest.mark.parametrize("is_tied", [True, False])
def test_a_head_that_a_ties(write, draw, is_tied):
    table = draw(20, 4)
    a = write({"embed_tokens.weight": table})
    b = write({"embed_tokens.weight": table, "lm_head.weight": table if is_tied else draw(20, 4)})
    answer = json.loads(smtool("match", "--json", a, b, status=int(not is_tied)).data)
    assert answer["unexplained_in_b"] == answer["only_in_b"] == ["lm_head.weight"] * (not is_tied)


def test_zeros_pair_with_their_own_layer(write, draw):
    kernels = draw(6, 4), draw(6, 5)
    a = {f"d{n}/{name}": array for n in (0, 1) for name,
         array in [("kernel", kernels[n].T), ("bias", [0] * 6)]}
    b = {f"{name}.{part}": array for name, kernel in zip("zy", kernels)
         for part, array in [("weight", kernel), ("bias", [0] * 6)]}
    assert [match(write(a), write(b))[f"d{n}/bias"]["b"] for n in (0, 1)] == [["z.bias"], ["y.bias"]]
    assert failures(match(write(a), write(b | {"y.bias": draw(6)}))) == {"d1/bias": "differs"}


def to_halves(rows, heads=2):
    return rows.reshape(heads, -1, 2, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)


@pytest.mark.parametrize("turns, placements", [
    ((1, 1), ["confirmed"] * 2), ((0, 0), ["unchecked"] * 2), ((0, 1), ["unchecked", "wrong"]),
    ((2, 2), ["wrong"] * 2)], ids=["both", "neither", "one", "inverse"])
def test_rotary_row_order(write, draw, turns, placements):
    a = {"attention.wk.weight": draw(16, 5), "attention.wq.weight": draw(16, 5)}
    b = dict(zip(["self_attn.k_proj.weight", "self_attn.q_proj.weight"], a.values()))
    for name, count in zip(b, turns):
        for _ in range(count):
            b[name] = to_halves(b[name])
    assert [weight["placement"] for weight in match(write(a), write(b)).values()] == placements


@pytest.mark.parametrize("count", [3, 300])
def test_experts_may_be_stacked_but_not_shuffled(write, draw, count):
    experts = draw(count, 6, 4)
    apart = write({f"experts.{n}.w1.weight": expert for n, expert in enumerate(experts)})
    stacked, shuffled = write({"experts.w1": experts}), write({"experts.w1": experts[::-1]})
    assert failures(match(apart, stacked)) == failures(match(stacked, apart)) == {}
    assert set(failures(match(apart, shuffled)).values()) == {"misplaced"}


def test_stacked_experts_may_be_fused_too(write, draw):
    experts = draw(8, 2, 6, 4)
    apart = {f"experts.{n}.{name}.weight": expert[part] for n, expert in enumerate(experts)
             for part, name in enumerate(["gate", "up"])}
    assert failures(match(write(apart), write({"gate_up": experts.reshape(8, 12, 4)}))) == {}
    experts[5, 1] = draw(6, 4)
    assert list(failures(match(write(apart | {"experts.5.up.weight": draw(6, 4)}),
                               write({"gate_up": experts.reshape(8, 12, 4)})))) == ["experts.5.up.weight"]


@pytest.mark.parametrize("size, rows, placement", [
    (9, [0, 1, 2], "confirmed"), (9, [0, 1, 2, 0, 1, 2], "confirmed"), (2, [0, 0, 0], "confirmed"),
    (9, [0, 0, 0], "unchecked"), (9, [1, 2, 3], "unchecked"), (9, [5, 2, 7], "unchecked")])
def test_an_exporter_may_keep_some_rows_of_a_table(write, draw, size, rows, placement):
    table = draw(size, 4)
    b = write({"c": table[rows][None]}, [node("Add", ["x", "c"], "y")])
    found = match(write({"embeddings.weight": table}), b)["embeddings.weight"]
    assert (found["verdict"], found["how"], found["placement"]) == ("exact", ["cut"], placement)


@pytest.mark.parametrize("rows", [[0, *range(8)], [1, 2, 3]])
def test_positions_may_not_be_shifted(write, draw, rows):
    table = draw(9, 4)
    assert failures(match(write({"wpe.weight": table}), write({"wpe.weight": table[rows]})))


def test_a_table_and_a_head_may_not_change_places(write, draw):
    first, second = draw(2, 9, 4)
    a = write({"embed_tokens.weight": first, "lm_head.weight": second})
    assert len(reasons(a, write({"tok_embeddings.weight": second, "output.weight": first}))) == 2
    nodes = [node("Gather", ["e", "x"], "h"), node("MatMul", ["h", "k"], "y")]
    assert len(reasons(a, write({"e": second, "k": first.T}, nodes))) == 2
    assert not reasons(a, write({"e": first, "k": second.T}, nodes))


def test_each_copy_of_a_tied_table_has_to_arrive(write, draw):
    table = draw(9, 4)
    a = {"encoder.embed_tokens.weight": table, "decoder.embed_tokens.weight": table, "fc.weight": draw(4, 4)}
    b = a | {"decoder.embed_tokens.weight": draw(9, 4)}
    assert list(failures(match(write(a), write(b)))) == ["decoder.embed_tokens.weight"]


def test_a_pruned_kernel_is_multiplied_by_its_mask(write, draw):
    kernel = draw(6, 4)
    mask = np.float32(kernel > 0)
    a = write({"fc.weight_orig": kernel, "fc.weight_mask": mask})
    assert not failures(match(a, write({"fc.weight": kernel * mask})))
    assert failures(match(a, write({"fc.weight": kernel * (1 - mask)})))


@pytest.mark.parametrize("name, status", [("query_key_value", 0), ("qkv", 1)])
def test_one_name_is_for_projections_that_alternate_by_head(write, draw, name, status):
    parts = draw(3, 8, 8)
    a = write({f"attn.{letter}_proj.weight": part for letter, part in zip("qkv", parts)})
    b = write({f"attn.{name}.weight": parts.reshape(3, 2, 4, 8).transpose(1, 0, 2, 3).reshape(24, 8)})
    report(a, b, status=status)
    report("--strict", a, b, status=1)


def test_an_unknown_tensor_in_a_layer_leaves_it_open(write, draw):
    a = {"fc.weight": draw(6, 4)}
    found = match(write(a), write(a | {"fc.weight_scale": draw(6, 1)}))["fc.weight"]
    assert found["open"] == "B's layer has fc.weight_scale besides"


def test_a_vocabulary_may_not_be_cut(write, draw):
    table = draw(9, 4)
    a = write({"embeddings.weight": table})
    assert failures(match(a, write({"c": table[:7]}, [node("Gather", ["c", "x"], "y")])))
    assert failures(match(a, write({"embeddings.weight": table[:7]})))


def test_operands_and_masks_are_not_looked_for(write, draw):
    arrays = {"w": draw(4, 4), "six": np.float32(6), "shape": np.int64([-1, 4]), "mask": np.tri(4, dtype="f")}
    a = write(arrays, [node("Reshape", ["x", "shape"], "r"), node("Add", ["r", "mask"], "m"),
                       node("MatMul", ["m", "w"], "h"), node("Min", ["h", "six"], "y")])
    assert list(match(a, write({"v": arrays["w"]}, [node("MatMul", ["x", "v"], "y")]))) == ["w"]
    smtool("match", a, write({"v": arrays["w"]}))


@pytest.mark.parametrize("names, axis", [
    (["weight_orig", "weight_u", "weight_v"], 0), (["weight_orig", "weight_u", "weight_v"], 1),
    ([f"parametrizations.weight.{name}" for name in ("original", "0._u", "0._v")], 0)])
def test_spectral_normalization(write, draw, names, axis):
    kernel = draw(6, 4, 3)
    left, values, right = np.linalg.svd(np.moveaxis(kernel, axis, 0).reshape(kernel.shape[axis], -1))
    a = write({f"conv.{name}": array for name, array in zip(names, (kernel, left[:, 0], right[0]))})
    assert failures(match(a, write({"c": kernel / values[0]}))) == {}
    assert failures(match(a, write({"c": kernel / values[1]})))


def test_a_transposed_convolution_is_folded_along_its_second_axis(write, draw):
    kernel, variance, mean = draw(4, 4, 3, 3), draw(4) + 2, draw(4)
    a = write({"0.weight": kernel, "1.running_var": variance, "1.running_mean": mean})
    root = np.sqrt(variance + np.float32(1e-5))
    folded = {"c": kernel / root[:, None, None], "b": -mean / root}
    assert failures(match(a, write(folded, [node("ConvTranspose", ["x", "c", "b"], "y")]))) == {}
    assert failures(match(a, write(folded, [node("Conv", ["x", "c", "b"], "y")])))


def packed(numbers):
    even = np.pad(numbers, [(0, 0), (0, numbers.shape[1] % 2)]).astype(np.uint8)
    return even[:, ::2] | even[:, 1::2] << 4


@pytest.mark.parametrize("has_zero_points", [False, True])
def test_four_bits_are_decoded(write, draw, has_zero_points):
    kernel = draw(6, 40)
    blocks = np.pad(kernel, [(0, 0), (0, 8)]).reshape(6, 3, 16)
    scales = np.abs(blocks).max(2) / 6
    zero_points = 8 + has_zero_points * (np.arange(18).reshape(6, 3) % 3 - 1)
    numbers = np.round(blocks / scales[..., None]) + zero_points[..., None]
    arrays = {"q": packed(numbers.reshape(6, 48)).reshape(6, 3, 8), "s": scales, "z": packed(zero_points)}
    op = node("MatMulNBits", ["x", *"qsz"[:2 + has_zero_points]], "y", "com.microsoft", K=40, N=6, bits=4,
              block_size=16)
    found = match(write({"fc.weight": kernel}), write(arrays, [op]))["fc.weight"]
    assert (found["verdict"], found["placement"]) == ("rounded", "confirmed") and 0.03 < found["error"] < 0.2
    assert failures(match(write({"fc.weight": kernel}), write(arrays | {"s": scales * 2}, [op])))


@pytest.mark.parametrize("op, stored", [
    (node("MatMulBnb4", ["x", "q", "s"], "y", "com.microsoft"), np.arange(16, dtype=np.uint8)),
    (node("Conv", ["x", "q"], "y", "com.microsoft.nchwc"), np.ones((8, 4, 1, 1), np.float32))])
def test_what_cannot_be_decoded_is_unknown_and_not_missing(write, draw, op, stored):
    b = write({"q": stored, "s": np.float32([1, 2])}, [op])
    lines = report(write({"fc.weight": draw(8, 4)}), b, status=2)
    assert "unknown" in lines[0] and lines[-1] == "For 1 of 1 weights, smfs cannot tell whether they arrived."


def quantized(path, array, step, dtype="int8"):
    stored = np.round(array / step).astype(dtype).tobytes()
    path.write_bytes(tflite.model([tflite.tensor("v", dtype, array.shape, stored,
                                                 quantization=tflite.channels([step], [0]))]))
    return path


@pytest.mark.parametrize("factors, verdict", [
    ([1] * 8, "rounded"), ([1e-9] * 6 + [1, 1], "rounded"), ([1e-3] + [1] * 7, "rounded"),
    ([1] * 7 + [1000], "differs")], ids=["even", "mostly dead", "one weak", "one huge"])
def test_a_scale_may_wipe_out_only_dead_channels(tmp_path, write, draw, factors, verdict):
    kernel = draw(8, 30) * np.float32(factors)[:, None]
    b = quantized(tmp_path / "b.tflite", kernel, np.abs(kernel).max() / 127)
    assert match(write({"fc.weight": kernel}), b)["fc.weight"]["verdict"] == verdict


def test_a_weight_that_is_wiped_out_differs(tmp_path, write, draw):
    kernel = draw(8, 30)
    coarse = match(write({"w": kernel}), quantized(tmp_path / "b.tflite", kernel, 3.0))["w"]
    assert (coarse["verdict"], coarse["error"]) == ("differs", 1)
    tiny = kernel * 1e-9
    assert failures(match(write({"w": tiny}), write_npz(tmp_path / "b.npz", {"w": tiny.astype(np.float16)})))


def test_a_coarse_bias_is_unchecked_and_named_among_the_worst(tmp_path, write, draw):
    bias = draw(30)
    lines = report(write({"fc.bias": bias}), quantized(tmp_path / "b.tflite", bias, 0.02, "int32"))
    assert "unchecked: B rounds it so coarsely" in lines[0] and lines[-2].startswith("largest errors: 0.02")


def test_the_error_counts_the_elements_that_are_equal(write, draw):
    kernel = draw(1200, 1000)
    changed = kernel.copy()
    changed[3, 3] += 1
    found = match(write({"w": kernel}), write({"w": changed}))["w"]
    assert found["error"] == pytest.approx(1 / np.linalg.norm(kernel.astype(float)), 1e-3)


def test_another_order_of_float32_arithmetic_passes(write, draw):
    kernel, gamma, beta, mean = draw(24, 16), draw(16) + 2, draw(16), draw(16)
    root = np.sqrt(draw(16) + 2)
    a = write({"kernel": kernel * (gamma / root), "bias": beta - mean * (gamma / root)})
    b = write({"kernel": kernel * gamma / root, "bias": beta - mean * gamma / root})
    assert {weight["verdict"] for weight in match(a, b).values()} == {"rounded"}


def test_a_fine_tune_is_sent_to_diff(write, draw):
    a = {f"{n}.{name}": draw(8) + 2 for n in range(10) for name in ("weight", "running_var")}
    result = smtool("match", write(a), write({name: array * 1.01 for name, array in a.items()}), status=1)
    assert "smtool diff" in result.stderr and result.stdout.endswith(": 20 differ.\n")
