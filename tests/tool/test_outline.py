"""outline.txt, and the outline in the summary."""
import json
import random

import numpy as np
import pytest

from support import torch_file
from support.arrays import rows
from support.bundle import write_bundle
from support.fixtures import EXAMPLE_MODEL, FIXTURES
from support.people import HOSTILE_NAMES, lines, outlined_shapes, transformer, width, words
from support.programs import smtool


def outline(model):
    return words("cat", model, "outline.txt")


def test_a_transformer_is_one_block(write):
    assert lines("cat", write(transformer(prefix="model.")), "outline.txt") == [
        "model.embed_tokens.weight          float32 [20,4]     80",
        "model.layers.{0..11}.                              1.25k",
        "  input_layernorm.weight           float32 [4]        48",
        "  mlp.down_proj.weight             float32 [4,6]     288",
        "  mlp.{gate,up}_proj.weight        float32 [6,4]     576",
        "  post_attention_layernorm.weight  float32 [4]        48",
        "  self_attn.k_proj.weight          float32 [2,4]      96",
        "  self_attn.q_proj.weight          float32 [4,4]     192"]


@pytest.mark.parametrize("names, folded", [
    ("w1 w2", "w{1,2}"),
    ("w9 w10 w11 w13", "w{9..11,13}"),
    ("w08 w09 w10", "w{08..10}"),
    ("w8 w9 w010", "w{8,9,010}"),
    ("w0 w2 w4 w6", "w{0..6..2}"),
    ("w1 w3 w6 w10 w15 w21 w28 w36 w45", "w{1,3,6,…,45}"),
    ("fc/w fc_1/w fc_2/w fc_3/w", "fc{,_{1..3}}/w"),
    ("a1.b1 a1.b2 a2.b1 a2.b2", "a{1,2}.b{1,2}"),
    ("w100000000000000000000 w100000000000000000001", "w{100000000000000000000,100000000000000000001}"),
])
def test_spelling(write, names, folded):
    line, = outline(write({name: [1.0] for name in names.split()}))
    assert line.split()[0] == folded


def test_another_shape_keeps_a_block_apart(write):
    arrays = {f"h.{n}.fc.w": np.ones(3 if n == 2 else 2) for n in range(12)}
    assert outline(write(arrays)) == ["h.{0,1,3..11}.fc.w float32 [2] 22", "h.2.fc.w float32 [3] 3"]


@pytest.mark.parametrize("seed", range(40))
def test_it_stands_for_exactly_the_tensors(write, seed):
    choose = random.Random(seed)

    def draw_names(depth):
        if depth == 0 or choose.random() < 0.2:
            return {choose.choice(["w", "b", "w_1", "w2"]): choose.choice([1, 1, 2])}
        names = {}
        for _ in range(choose.randint(1, 2)):
            inner = draw_names(depth - 1)
            stem, separator = choose.choice(["", "fc", "fc_", "long_name_of_a_scope_"]), choose.choice("./")
            for part in choose.sample(["0", "1", "2", "3", "10", "02", "q", "k"], choose.randint(1, 4)):
                names |= {f"{stem}{part}{separator}{name}": size for name, size in inner.items()
                          if choose.random() < 0.97}
        return names

    model = write({name: np.ones(size) for name, size in (draw_names(3) | {"z": 1}).items()})
    assert sorted(outlined_shapes(model)) == sorted((path, row["shape"])
                                                    for path, row in rows(model, by="path").items())


def test_slots_follow_the_weights(tmp_path):
    tensors = {f"net/block_{n}/fc/kernel{slot}": np.ones((2, 3), np.float32)
               for n in range(4) for slot in ("", "/Adam", "/Adam_1")}
    write_bundle(tmp_path / "m", tensors | {"global_step": np.int64(5)})
    assert outline(tmp_path / "m") == [
        "net/block_{0..3}/fc/kernel float32 [2,3] 24", "",
        "Optimizer state", "net/block_{0..3}/fc/kernel/Adam{,_1} float32 [2,3] 48", "",
        "Other tensors", "global_step int64 [] 1"]


def test_the_operands_of_a_frozen_graph_are_set_aside():
    found = outline(FIXTURES / "frozen")
    assert found.index("dense/kernel float32 [12,4] 48") < found.index("Other tensors") < found.index(
        "Reshape/shape int32 [3] 3")


def test_tied_weights_count_once(tmp_path):
    flat = np.arange(600, dtype=np.float32)
    table = torch_file.view_of(flat.reshape(200, 3), "0", flat)
    row = torch_file.view_of(flat[:3], "0", flat)
    model = torch_file.write_zip(tmp_path / "m.pt", {"embed.weight": table, "head.weight": table, "row": row},
                                 {"0": flat})
    assert outline(model) == ["embed.weight float32 [200,3] 600",
                              "head.weight float32 [200,3] tied to embed.weight", "row float32 [3] 3"]
    assert "weight float32 3 603 2,412" in words("info", model)
    summary = json.loads(smtool("info", "--json", model).stdout)
    assert (summary["parameters"]["weight"], summary["tied_weight_parameters"]) == (1203, 600)
    assert lines("show", model)[-1].startswith("3 weights, 603 parameters")


def test_many_experts_fit_a_screen(write):
    model = write({f"layers.{n}.experts.{e}.w{k}": [0.0] for n in range(60) for e in range(280)
                   for k in (1, 2, 3)})
    assert outline(model) == ["layers.{0..59}.experts.{0..279}.w{1..3} float32 [1] 50.4k"]
    assert len(smtool("cat", model, "index.html").data) < 2 << 20


def test_the_summary_closes_the_smallest_blocks(write):
    model = write({f"stage.{n}.{part}.w": np.ones(n + size) for n in range(12)
                   for size, part in enumerate(["a", "b", "c"], 1)})
    summary = words("info", model)
    assert "stage.0. 3 tensors 6" in summary and "c.w float32 [14] 14" in summary
    assert summary.index("and 24 more lines in outline.txt") - summary.index("Weights") == 25


def test_keras_layers_take_the_place_of_the_outline():
    assert "Weights" not in lines("info", EXAMPLE_MODEL)
    assert "hidden/kernel float32 [128,48] 6.14k" in outline(EXAMPLE_MODEL)


@pytest.mark.parametrize("columns", [60, 80])
def test_the_summary_fits_the_terminal(write, columns):
    model = write(transformer(prefix="a_very_long_name_for_a_model." * 3))
    for shown in model, FIXTURES / "frozen":
        assert max(map(width, lines("info", shown, columns=100))) <= 100
    assert max(map(width, lines("info", EXAMPLE_MODEL, columns=columns))) <= columns
    assert max(map(width, lines("info", model, columns=columns))) <= columns


def test_a_damaged_tensor_is_marked(write):
    model = write(transformer(layers=1))
    model.write_bytes(model.read_bytes()[:-8])
    assert outline(model)[0] == "embed_tokens.weight float32 [20,4] 80 damaged"


def test_names_stay_text(write):
    model = write({name: [1.0, 2.0] for name in HOSTILE_NAMES})
    for arguments in (["cat", model, "outline.txt"], ["info", model], ["show", model]):
        assert not {"\x1b", "\u202e"} & set(smtool(*arguments).stdout)
    for arguments in (["cat", model, "index.html"], ["info", "--html", model]):
        page = smtool(*arguments).stdout
        assert "<img src=x" not in page and "<script" not in page and "onerror=alert(1)&#x3e;" in page


def test_deep_names_do_not_recurse(write):
    model = write({"a" + "_x" * n + "_y": [1.0] for n in range(120)}
                  | {".".join(["b1"] * n) + ".w": [1.0] for n in range(1, 80)})
    assert len(outlined_shapes(model)) == 199
