"""smtool match between a language model and its conversion to GGUF."""
import json
import re

import numpy as np
import pytest

from support import gguf
from support.fixtures import FIXTURES
from support.gguf import F16, Q4_0, Q8_0, converted, drawn, interleaved, llama, write_model
from support.hub import write_typed
from support.matching import failures, match, reasons, write_npz
from support.programs import smtool
from support.tree_reading import cat_array

Q4_K_M = FIXTURES / "gguf/llama-q4_k_m.gguf"
IQ1_S = FIXTURES / "gguf/llama-iq1_s.gguf"
UP = "model.layers.1.mlp.up_proj.weight"
GATE = "model.layers.1.mlp.gate_proj.weight"
MATRICES = {name for name, array in llama().items() if array.ndim == 2}
NORMS = set(llama()) - MATRICES
TURNED = {name for name in llama() if re.search("[qk]_proj", name)}
each_type = pytest.mark.parametrize("kind", [F16, Q8_0, Q4_0])
each_fixture = pytest.mark.parametrize("model", [Q4_K_M, IQ1_S], ids=["q4_k_m", "iq1_s"])


@pytest.fixture
def pair(tmp_path):
    def write(source, weights, kind=Q4_0, architecture="llama"):
        model = write_model(tmp_path / "b.gguf", weights, kind, architecture)
        return write_npz(tmp_path / "a.npz", source), model
    return write


@pytest.fixture
def source(tmp_path):
    return lambda changes={}: write_npz(tmp_path / "a.npz", llama() | changes)


def test_the_output_of_llama_quantize_passes_either_way_round(source):
    smtool("match", "--strict", source(), Q4_K_M)
    smtool("match", "--strict", Q4_K_M, source())


def test_one_or_two_bits_pass_but_not_strictly(source):
    weights = match(source(), IQ1_S)
    assert not failures(weights) and "coarsely" in weights[UP]["open"]
    assert "a fine-tune of it would pass" in weights[UP]["open"]
    report = smtool("match", "--strict", source(), IQ1_S, status=1).stdout
    assert report.endswith("a fine-tune would pass too.\n")
    assert "fine-tune" not in smtool("match", source(), Q4_K_M).stdout + smtool("match", IQ1_S, IQ1_S).stdout


@pytest.mark.parametrize("kind, block_bytes, lost",
                         [(16, 66, 1), (17, 74, 1), (18, 98, 1), (21, 110, 0), (22, 82, 0)],
                         ids=["iq2_xxs", "iq2_xs", "iq3_xxs", "iq3_s", "iq2_s"])
def test_a_fine_tune_shows_in_the_signs_on_a_grid(tmp_path, kind, block_bytes, lost):
    blocks = np.random.RandomState(1).randint(0, 256, (32, block_bytes)).astype(np.uint8)
    blocks[:, :2] = np.array([1e-3], np.float16).view(np.uint8)
    stored = {"blk.1.ffn_up.weight": gguf.Tensor(kind, [32, 256], blocks.tobytes())}
    model = gguf.write_gguf(tmp_path / "b.gguf", stored, gguf.settings("llama"))
    decoded = cat_array(model, "npy/blk.1.ffn_up.weight.npy")

    def with_other_signs(count):
        values = decoded * (1 + drawn(UP, decoded.shape))
        values[:4, :count] *= -0.01
        return write_npz(tmp_path / "a.npz", {UP: values})

    smtool("match", "--strict", with_other_signs(lost), model)
    tuned = with_other_signs(lost + 1)
    assert failures(match(tuned, model)) == {UP: "suspect"}
    assert list(failures(match(model, tuned)).values()) == ["suspect"]
    smtool("match", "--atol", "1e-9", tuned, model)


def test_two_quantizations_of_one_model_match():
    assert not failures(match(Q4_K_M, IQ1_S))
    assert {weight["verdict"] for weight in match(Q4_K_M, Q4_K_M).values()} == {"exact"}


def test_lines_are_ranked_by_error_and_say_what_bounds_it(source):
    report = smtool("match", source(), Q4_K_M).stdout
    lines = [line for line in report.splitlines() if "within its usual error" in line]
    errors = [float(re.search(r"error ([\d.]+)", line)[1]) for line in lines]
    assert len(lines) == len(MATRICES)
    assert errors == sorted(errors, reverse=True) and errors[0] > 3 * errors[-1]


@each_fixture
def test_swapped_tensors_fail(source, model):
    assert set(failures(match(source({UP: llama()[GATE], GATE: llama()[UP]}), model))) == {UP, GATE}


@each_type
@pytest.mark.parametrize("first, second", [
    ("blk.0.attn_v", "blk.1.attn_v"), ("blk.1.ffn_up", "blk.1.ffn_gate"), ("token_embd", "output"),
    ("blk.0.attn_norm", "blk.0.ffn_norm")])
def test_swapped_tensors_are_told_where_they_belong(pair, kind, first, second):
    weights = converted(llama())
    first, second = first + ".weight", second + ".weight"
    weights[first], weights[second] = weights[second], weights[first]
    found = match(*pair(llama(), weights, kind))
    assert {gguf.LLAMA[name][0]: verdict for name, verdict in failures(found).items()} == {
        first: "misplaced", second: "misplaced"}


@each_fixture
def test_another_model_fails(tmp_path, model):
    assert set(failures(match(write_npz(tmp_path / "a.npz", llama(seed=1)), model))) == set(llama())


def test_a_fine_tune_fails_although_it_has_moved_far_less_than_the_type_rounds(source):
    tuned = source({UP: llama()[UP] + 0.02 * drawn(UP, [32, 256], seed=1)})
    weights = match(tuned, Q4_K_M)
    assert failures(weights) == {UP: "suspect"} and "not rounded from these values" in weights[UP]["reason"]
    assert not failures(match("--atol", "1e-9", tuned, Q4_K_M))


@pytest.mark.parametrize("shape", [[8, 100000], [704, 4128], [40, 70016]])
def test_the_groups_of_large_matrices_are_kept_together(pair, shape):
    name = "model.layers.0.self_attn.q_proj.weight"
    rows = drawn(name, shape)
    weights = {"blk.0.attn_q.weight": interleaved(rows)}
    assert not failures(match(*pair({name: rows}, weights)))
    assert failures(match(*pair({name: rows + 0.01 * rows[::-1]}, weights))) == {name: "suspect"}


def test_an_error_that_is_unusual_for_the_type_fails(source):
    tuned = source({UP: llama()[UP] + 0.12 * drawn(UP, [32, 256], seed=1)})
    weights = match(tuned, Q4_K_M)
    assert failures(weights) == {UP: "differs"} and "more than is usual" in weights[UP]["reason"]
    assert not failures(match("--atol", "0.003", tuned, Q4_K_M))


def with_rows(array, rows, values):
    changed = array.copy()
    changed[rows] = values
    return changed


@each_type
@pytest.mark.parametrize("change", [
    np.zeros_like, np.negative, lambda a: a * 1.5, lambda a: a[::-1], lambda a: a.T.reshape(a.shape),
    lambda a: with_rows(a, 7, 0), lambda a: with_rows(a, [3, 4], a[[4, 3]])],
    ids=["zeroed", "negated", "scaled", "reversed", "scrambled", "row zeroed", "rows swapped"])
def test_a_changed_tensor_fails(pair, kind, change):
    assert list(failures(match(*pair(llama(), converted(llama() | {UP: change(llama()[UP])}), kind)))) == [UP]


def test_one_wrong_row_among_very_many_is_found(pair):
    name = "model.embed_tokens.weight"
    table = drawn(name, [2048, 256])
    weight = match(*pair({name: table}, {"token_embd.weight": with_rows(table, 1500, table[0])}))[name]
    assert weight["verdict"] == "differs" and weight["at"][0] == 1500


def test_outliers_and_dead_rows_pass(pair):
    spiked = llama()[UP]
    spiked[:, ::32] *= 10
    spiked[5] *= 1e-15
    assert not failures(match(*pair(llama() | {UP: spiked}, converted(llama() | {UP: spiked}), Q8_0)))


@each_type
@pytest.mark.parametrize("value", [0, 1.5])
def test_a_changed_norm_fails_although_others_are_equal_to_it(pair, kind, value):
    fresh = llama() | {name: np.ones(256, np.float32) for name in NORMS}
    weights = converted(fresh) | {"blk.1.ffn_norm.weight": np.full(256, value, np.float32)}
    found = failures(match(*pair(fresh, weights, kind)))
    assert list(found) == ["model.layers.1.post_attention_layernorm.weight"]


@each_type
def test_q_and_k_are_named_if_their_rows_were_not_reordered(pair, kind):
    found = reasons(*pair(llama(), converted(llama(), reorders=False), kind))
    assert set(found) == TURNED and all("not reordered" in reason for reason in found.values())


@each_type
def test_the_architecture_says_whether_rows_are_reordered(pair, kind):
    smtool("match", "--strict", *pair(llama(), converted(llama(), reorders=False), kind, "qwen2"))
    assert set(reasons(*pair(llama(), converted(llama()), kind, "qwen2"))) == TURNED


@pytest.mark.parametrize("reorders", [False, True])
def test_the_order_is_open_for_an_unknown_architecture(pair, reorders):
    weights = match(*pair(llama(), converted(llama(), reorders), architecture="new"))
    assert not failures(weights) and {name for name in weights if weights[name]["open"]} == TURNED


def test_keys_that_are_reordered_in_the_wrong_heads_are_named(pair):
    name = "model.layers.0.self_attn.k_proj.weight"
    weights = converted(llama()) | {"blk.0.attn_k.weight": interleaved(llama()[name], 4)}
    found = reasons(*pair(llama(), weights))
    assert list(found) == [name] and "heads of 4, but a head has 8" in found[name]


def test_a_bias_is_reordered_too(pair):
    name = "model.layers.0.self_attn.q_proj.bias"
    bias = drawn(name, [32])
    biased, weights = llama() | {name: bias}, converted(llama())
    smtool("match", "--strict", *pair(biased, weights | {"blk.0.attn_q.bias": interleaved(bias)}))
    assert list(reasons(*pair(biased, weights | {"blk.0.attn_q.bias": bias}))) == [name]


def test_the_norms_of_gemma_need_1_added(pair):
    kept = converted(llama(), reorders=False)
    added = {name: array + (array.ndim == 1) for name, array in kept.items()}
    a, b = pair(llama(), added, architecture="gemma")
    smtool("match", "--strict", a, b)
    smtool("match", "--strict", b, a)
    assert set(reasons(*pair(llama(), kept, architecture="gemma"))) == NORMS
    assert set(failures(match(*pair(llama(), added, architecture="qwen2")))) == NORMS
    unknown = match(*pair(llama(), added, architecture="new"))
    assert not failures(unknown) and all(unknown[name]["open"] for name in NORMS)


def mamba(version, dtype=np.float32):
    """Two blocks in Transformers, and as llama.cpp's converter names, shapes and computes them."""
    parts = {"norm.weight": ("attn_norm.weight", [32], [32]),
             "mixer.in_proj.weight": ("ssm_in.weight", [128, 32], [128, 32]),
             "mixer.conv1d.weight": ("ssm_conv1d.weight", [64, 1, 4], [64, 4]),
             "mixer.conv1d.bias": ("ssm_conv1d.bias", [64], [64]),
             "mixer.out_proj.weight": ("ssm_out.weight", [32, 64], [32, 64])}
    if version == 1:
        parts |= {"mixer.A_log": ("ssm_a", [64, 16], [64, 16]), "mixer.D": ("ssm_d", [64], [64]),
                  "mixer.x_proj.weight": ("ssm_x.weight", [34, 64], [34, 64]),
                  "mixer.dt_proj.weight": ("ssm_dt.weight", [64, 2], [64, 2]),
                  "mixer.dt_proj.bias": ("ssm_dt.bias", [64], [64])}
    else:
        parts |= {"mixer.A_log": ("ssm_a", [8], [8, 1]), "mixer.D": ("ssm_d", [8], [8, 1]),
                  "mixer.dt_bias": ("ssm_dt.bias", [8], [8]),
                  "mixer.norm.weight": ("ssm_norm.weight", [64], [2, 32])}
    whole = {f"backbone.layers.{n}.{name}": (f"blk.{n}.{standard}", *shapes)
             for n in range(2) for name, (standard, *shapes) in parts.items()}
    whole |= {"backbone.embeddings.weight": ("token_embd.weight", [24, 32], [24, 32]),
              "backbone.norm_f.weight": ("output_norm.weight", [32], [32])}
    source, stored = {}, {}
    for name, (standard, shape, new_shape) in whole.items():
        values = source[name] = (50 * drawn(name, shape)).astype(dtype)
        stored[standard] = (-np.exp(values) if "A_log" in name else values).reshape(new_shape).astype("f")
    return source, stored


@pytest.fixture
def mambas(tmp_path):
    def write(source, stored):
        tensors = {name: gguf.plain(array) for name, array in stored.items()}
        model = gguf.write_gguf(tmp_path / "b.gguf", tensors, {"general.architecture": "mamba"})
        return write_npz(tmp_path / "a.npz", source), model
    return write


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("version", [1, 2])
def test_mamba_passes_with_minus_the_exp_of_its_logarithms(mambas, version, dtype):
    a, b = mambas(*mamba(version, dtype))
    assert not failures(match(a, b)) and not failures(match(b, a))
    assert {name: weight["open"] for name, weight in match(a, b).items() if weight["open"]} == {}


@pytest.mark.parametrize("version", [1, 2])
def test_a_wrong_conversion_of_mamba_fails(mambas, version):
    source, stored = mamba(version)
    name = "backbone.layers.0.mixer.A_log"
    decay = stored["blk.0.ssm_a"]
    for wrong in -decay, decay * 1.001, decay[::-1], stored["blk.1.ssm_a"]:
        assert list(failures(match(*mambas(source, stored | {"blk.0.ssm_a": wrong})))) == [name]
    kept = reasons(*mambas(source, stored | {"blk.0.ssm_a": source[name].reshape(decay.shape)}))
    assert list(kept) == [name] and "store -exp(A_log)" in kept[name]
    for part in "ssm_d", "ssm_in.weight", "ssm_dt.bias":
        swapped = {f"blk.{n}.{part}": stored[f"blk.{1 - n}.{part}"] for n in range(2)}
        assert len(reasons(*mambas(source, stored | swapped))) == 2


def test_an_export_of_gemma_keeps_its_norms(tmp_path):
    model = write_model(tmp_path / "b.gguf", converted(llama()), Q4_0, "gemma")
    (tmp_path / "a.npz").write_bytes(smtool("cat", model, "export/weights.npz").data)
    assert {weight["verdict"] for weight in match(tmp_path / "a.npz", model).values()} == {"exact"}


def test_a_tied_head_and_what_follows_from_the_config(pair):
    tied = {name: array for name, array in llama().items() if name != "lm_head.weight"}
    table = tied["model.embed_tokens.weight"]
    extras = {"rope_freqs.weight": np.linspace(1, 8, 4, dtype=np.float32)}
    buffers = {"model.layers.0.self_attn.rotary_emb.inv_freq": np.geomspace(1, 1e-3, 4, dtype=np.float32)}
    answer = json.loads(smtool("match", "--json", *pair(tied | buffers, converted(tied) | extras)).data)
    assert not answer["only_in_b"]
    smtool("match", *pair(tied, converted(tied) | {"output.weight": table}))
    smtool("match", *pair(tied | {"lm_head.weight": table}, converted(tied)))
    assert "ties its head" in smtool("match", *pair(tied, converted(llama())), status=1).stdout
    assert failures(match(*pair(llama(), converted(tied)))) == {"lm_head.weight": "missing"}


def mixture(count):
    experts = {f"model.layers.0.block_sparse_moe.experts.{n}.{w}.weight": drawn(f"{n}{w}", [32, 32])
               for n in range(count) for w in ("w1", "w2", "w3")}
    stacks = {f"blk.0.ffn_{role}_exps.weight": np.stack([experts[name] for name in experts if w in name])
              for w, role in {"w1": "gate", "w2": "down", "w3": "up"}.items()}
    return experts, stacks


@each_type
@pytest.mark.parametrize("count", [4, 100])
def test_experts_are_stacked_in_order(pair, kind, count):
    experts, stacks = mixture(count)
    a, b = pair(experts, stacks, kind)
    smtool("match", "--strict", a, b)
    smtool("match", b, a)
    up = stacks["blk.0.ffn_up_exps.weight"]
    swapped = stacks | {"blk.0.ffn_up_exps.weight": with_rows(up, [1, 2], up[[2, 1]])}
    assert set(failures(match(*pair(experts, swapped, kind)))) == {
        f"model.layers.0.block_sparse_moe.experts.{n}.w3.weight" for n in (1, 2)}


@each_type
def test_stacks_that_are_swapped_or_transposed_fail(pair, kind):
    experts, stacks = mixture(8)
    gate, down, up = stacks
    assert len(failures(match(*pair(experts, stacks | {gate: stacks[up], up: stacks[gate]}, kind)))) == 16
    assert len(failures(match(*pair(experts, stacks | {down: stacks[down].swapaxes(1, 2)}, kind)))) == 8


@each_type
def test_a_square_matrix_is_not_to_be_transposed(pair, kind):
    name = "model.layers.0.self_attn.o_proj.weight"
    square = drawn(name, [64, 64])
    weights = converted(llama()) | {"blk.0.attn_output.weight": square.T}
    assert list(failures(match(*pair(llama() | {name: square}, weights, kind)))) == [name]


@each_type
def test_a_fused_attention_is_regrouped_for_falcon(pair, kind):
    name = "transformer.h.0.self_attention.query_key_value.weight"
    groups = drawn(name, [2, 32, 256])
    fused = groups.reshape(-1, 256)
    regrouped = np.vstack([part.reshape(-1, 256) for part in np.split(groups, [16, 24], axis=1)])
    smtool("match", "--strict", *pair({name: fused}, {"blk.0.attn_qkv.weight": regrouped}, kind, "falcon"))
    found = reasons(*pair({name: fused}, {"blk.0.attn_qkv.weight": fused}, kind, "falcon"))
    assert "not regrouped" in found[name]


def test_blocks_are_found_without_names(tmp_path):
    nameless = {f"p{n}": array for n, array in enumerate(converted(llama()).values())}
    assert not failures(match(write_npz(tmp_path / "a.npz", nameless), Q4_K_M))


def test_a_type_that_smfs_lacks_leaves_the_answer_unknown(tmp_path, source):
    tensors = {name: gguf.plain(array) for name, array in converted(llama()).items()}
    tensors["blk.1.ffn_up.weight"] = gguf.Tensor(99, [32, 256], bytes(100))
    model = gguf.write_gguf(tmp_path / "b.gguf", tensors, gguf.settings("llama"))
    answer = json.loads(smtool("match", "--json", source(), model, status=2).data)
    assert failures({weight["a"]: weight for weight in answer["weights"]}) == {UP: "unknown"}


@pytest.mark.parametrize("name, wrong_name", [
    ("blk.0.ffn_up", "blk.7.ffn_up"), ("blk.0.attn_output", "blk.0.attn_o"), ("output", "lm_head"),
    ("blk.1.attn_norm", "blk.7.attn_norm")])
def test_a_weight_under_a_name_that_llama_cpp_lacks_is_misplaced(pair, name, wrong_name):
    weights = converted(llama())
    weights[f"{wrong_name}.weight"] = weights.pop(f"{name}.weight")
    models = pair(llama(), weights)
    assert list(failures(match(*models)).values()) == ["misplaced"]
    assert f"call it {name}.weight" in str(reasons(*models))


def test_a_matrix_in_the_transposed_shape_is_misplaced(pair):
    weights = converted(llama())
    weights["blk.0.attn_v.weight"] = weights["blk.0.attn_v.weight"].T.copy()
    assert failures(match(*pair(llama(), weights, F16))) == {
        "model.layers.0.self_attn.v_proj.weight": "misplaced"}


@pytest.mark.parametrize("step, expected", [(0, {}), (1, {UP: "differs"})])
def test_bfloat16_may_have_passed_through_float16(tmp_path, step, expected):
    def halves(array):
        return (array.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)

    values = llama()[UP]
    values[0, 1:9] = np.float32(3e-6) / np.arange(1, 9)
    original = halves(values)
    passed = halves((original.astype(np.uint32) << 16).view(np.float32).astype(np.float16))
    assert not np.array_equal(passed, original)
    passed[5, 5] += step
    a = write_typed(tmp_path / "a.safetensors", {UP: ("BF16", original)})
    stored = gguf.Tensor(gguf.BF16, passed.shape, passed.tobytes())
    b = gguf.write_gguf(tmp_path / "b.gguf", {"blk.1.ffn_up.weight": stored}, gguf.settings("llama"))
    assert failures(match(a, b)) == expected
