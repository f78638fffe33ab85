"""-o adapter: against what peft merges, and how match judges a merge."""
import json
import shutil
import tarfile

import numpy as np
import pytest

from support import hub
from support.arrays import write_safetensors
from support.computed import change_adapter, computed, facts, refusal, stored, write_adapter
from support.editing import edit
from support.findings import check
from support.fixtures import FIXTURES
from support.matching import failures, match
from support.programs import smtool
from support.torch_file import view_of, write_zip
from support.tree_reading import cat

ARCHIVE = FIXTURES / "adapters.tar.xz"
with tarfile.open(ARCHIVE) as listed:
    ADAPTERS = sorted(name.split("/")[0] for name in listed.getnames() if "adapter_config" in name)
QUERY = "model.layers.0.self_attn.q_proj"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapters")
    shutil.unpack_archive(ARCHIVE, folder)
    return folder


def base_of(adapter):
    settings = json.loads((adapter / "adapter_config.json").read_text())
    return adapter.parent / settings["base_model_name_or_path"]


@pytest.mark.parametrize("name", ADAPTERS)
def test_a_merge_is_pefts(made, name, tmp_path):
    base = base_of(made / name)
    changed = stored(made / f"{name}.safetensors")
    found, wanted = computed(f"adapter={made / name}", base), stored(base) | changed
    assert changed and found.keys() == wanted.keys()
    for key, value in wanted.items():
        np.testing.assert_allclose(found[key], value, rtol=0, atol=5e-7 if key in changed else 0, err_msg=key)
    write_safetensors(tmp_path / "merged.safetensors", wanted)
    assert not failures(match("-o", f"adapter={made / name}", base, tmp_path / "merged.safetensors"))
    unmerged = failures(match("-o", f"adapter={made / name}", base, base))
    assert unmerged.keys() >= changed.keys() - {"lm_head.weight"}


@pytest.mark.parametrize("name, is_tied", [("tied-both", True), ("tied-kept", True), ("tied-new-head", False),
                                           ("tied-new-table", False)])
def test_the_folder_says_whether_the_head_is_still_tied(made, dest, name, is_tied):
    edit("-o", f"adapter={made / name}", made / "tied", f"{dest}/merged/")
    old, new = (json.loads((folder / "config.json").read_text())
                for folder in (made / "tied", dest / "merged"))
    assert new == old | {"tie_word_embeddings": is_tied}
    assert ("lm_head.weight" in stored(dest / "merged")) != is_tied
    assert check(dest / "merged", status=0) == []


@pytest.mark.parametrize("table, replaced, settings, outcome", [
    ("model.decoder.embed_tokens", "proj_out", {}, "proj_out.weight"),
    ("model.decoder.embed_tokens", "model.decoder.embed_tokens", {}, "whose name"),
    ("shared", "lm_head", {"d_kv": 4}, "T5 scales")])
def test_a_head_is_parted_from_the_table_only_where_that_is_certain(tmp_path, table, replaced, settings,
                                                                    outcome):
    arrays = {f"{table}.weight": np.ones((12, 8), "f"), "fc.weight": np.ones((8, 8), "f")}
    base = hub.write_model(tmp_path / "base", arrays=arrays, tie_word_embeddings=True, **settings)
    lora = write_adapter(tmp_path / "lora", {"fc": (np.ones((2, 8)), np.ones((8, 2)))})
    weights = lora / "adapter_model.safetensors"
    write_safetensors(weights, stored(weights) | {f"base_model.model.{replaced}.weight": np.zeros((12, 8))})
    if outcome.endswith(".weight"):
        assert computed(f"adapter={lora}", base).keys() == {*arrays, outcome}
        assert json.loads(cat(base, "config.json", "-o", f"adapter={lora}"))["tie_word_embeddings"] is False
    else:
        assert outcome in refusal(f"adapter={lora}", base)


def test_match_finds_a_tied_head_that_the_merge_stores_once(tmp_path, draw):
    table, down, up = draw(12, 8), draw(2, 8), draw(12, 2)
    names = "lm_head.weight", "model.embed_tokens.weight"
    base = write_zip(tmp_path / "base.pt", {name: view_of(table, "0", table) for name in names}, {"0": table})
    lora = write_adapter(tmp_path / "lora", {"lm_head": (down, up)})
    merged = write_safetensors(tmp_path / "b.safetensors", {names[1]: table + 2 * up.astype("d") @ down})
    assert not failures(match("-o", f"adapter={lora}", base, merged))


def test_a_config_that_left_the_tie_unsaid_is_told(made, tmp_path, dest):
    base = shutil.copytree(made / "tied", tmp_path / "base")
    settings = json.loads((base / "config.json").read_text())
    del settings["tie_word_embeddings"]
    (base / "config.json").write_text("\ufeff" + json.dumps(settings, indent=1).replace("\n", "\r\n"))
    edit("-o", f"adapter={made}/tied-new-head", base, f"{dest}/merged/")
    assert json.loads((dest / "merged/config.json").read_text()) == settings | {"tie_word_embeddings": False}


@pytest.mark.parametrize("rows, columns, rank, is_transposed", [(1100, 37, 3, False), (5, 2100, 40, False),
                                                                (1030, 1030, 2, True)])
def test_any_range_has_the_same_bytes(tmp_path, draw, rows, columns, rank, is_transposed):
    weight, left, right = draw(rows, columns), draw(rows, rank), draw(rank, columns)
    base = write_safetensors(tmp_path / "base.safetensors", {"fc.weight": weight})
    lora = write_adapter(tmp_path / "lora", {"fc": (left.T, right.T) if is_transposed else (right, left)},
                         fan_in_fan_out=is_transposed)
    whole = computed(f"adapter={lora}", base)["fc.weight"]
    update = sum(left[:, [k]] * right[[k]] for k in range(rank)) * np.float32(2)
    assert whole.tobytes() == (weight + update).tobytes()
    for part in "3:5", "1:4,5:36", ":,33", "-1,-3:":
        data = smtool("show", "--npy", "-o", f"adapter={lora}", base, f"fc.weight[{part}]").data
        assert data.endswith(eval(f"whole[{part}]").tobytes())


def bfloat16_of(folder, name, values):
    wide = write_safetensors(folder / "wide.safetensors", {"fc.weight": values})
    edit(wide, folder / name, "--cast", "bfloat16")
    return folder / name


@pytest.mark.parametrize("multiple", [0, 0.5, 1, 2, -1])
def test_match_gives_the_multiple_of_the_update(tmp_path, draw, multiple):
    weight, down, up = draw(60, 50), draw(4, 50), draw(60, 4)
    base = write_safetensors(tmp_path / "base.safetensors", {"fc.weight": weight})
    lora = write_adapter(tmp_path / "lora", {"fc": (down, up)})
    merged = write_safetensors(tmp_path / "b.safetensors", {"fc.weight": weight + multiple * 2 * (up @ down)})
    found = match("-o", f"adapter={lora}", base, merged)["fc.weight"]
    if multiple == 1:
        assert found["verdict"] in ("exact", "rounded") and found["placement"] == "confirmed"
    else:
        assert found["verdict"] == "differs" and f"holds {multiple} times" in found["reason"]


@pytest.mark.parametrize("is_base_wide", [False, True])
def test_match_sees_an_update_that_is_below_one_step_of_bfloat16(tmp_path, draw, is_base_wide):
    down, up = draw(4, 200) / 40, draw(150, 4) / 40
    update = 2 * up @ down * (0.003 / np.std(2 * up @ down))
    lora = write_adapter(tmp_path / "lora", {"fc": (down, up * (0.003 / np.std(2 * up @ down)))})
    weight = 1 + np.abs(draw(150, 200)) % 1
    base = write_safetensors(tmp_path / "base.safetensors", {"fc.weight": weight})
    if not is_base_wide:
        base = bfloat16_of(tmp_path, "narrow.safetensors", weight)
        weight = stored(base)["fc.weight"]
    for multiple in 0, 1, 2:
        merged = bfloat16_of(tmp_path, f"{multiple}.safetensors", weight + multiple * update)
        assert bool(failures(match("-o", f"adapter={lora}", base, merged))) == (multiple != 1)


def test_match_leaves_open_what_rounding_may_hide(tmp_path, draw):
    weight = 1 + np.abs(draw(30, 20))
    base = write_safetensors(tmp_path / "base.safetensors", {"fc.weight": weight})
    lora = write_adapter(tmp_path / "lora", {"fc": (draw(2, 20) / 1000, draw(30, 2) / 1000)})
    edit(base, tmp_path / "b.safetensors", "--cast", "float8_e4m3fn")
    found = match("-o", f"adapter={lora}", base, tmp_path / "b.safetensors")
    assert found["fc.weight"]["placement"] == "unchecked"


@pytest.mark.parametrize("settings, cause", [
    ({"peft_type": "IA3"}, "peft_type IA3"), ({"init_lora_weights": "pissa_niter_4"}, "changes the base"),
    ({"init_lora_weights": "olora"}, "changes the base"),
    ({"layer_replication": [[0, 1]]}, "layer_replication"),
    ({"trainable_token_indices": [1]}, "trainable_token_indices"), ({"r": 3}, "have the rank 2"),
    ({"alora_invocation_tokens": [1]}, "no merged form"), ({"use_dora": True}, "no lora_magnitude_vector"),
    ({"lora_alpha": None}, "lora_alpha"), ({"alpha_pattern": {"(": 1}}, "the pattern ("),
    ({"alpha_pattern": {"(.*)*(.*)*(.*)*\\d{9}": 1}}, "the pattern")])
def test_what_cannot_be_merged_is_refused(tmp_path, settings, cause):
    lora = write_adapter(tmp_path / "lora", {QUERY: (np.ones((2, 8)), np.ones((8, 2)))}, **settings)
    assert cause in refusal(f"adapter={lora}", hub.write_model(tmp_path / "base"))


@pytest.mark.parametrize("module, down, up, cause", [
    (QUERY, (2, 9), (8, 2), f"{QUERY}.weight is float32 [8,8]"),
    (QUERY, (2, 8), (7, 2), "lora_B.weight is [7,2]"),
    ("model.layers.2.self_attn.q_proj", (2, 8), (8, 2), "there is no model.layers.2.self_attn.q_proj.weight"),
    ("model.layers.0.mlp.up_proj", (2, 10), (8, 2), "up_proj.weight is float32 [10,8]"),
    ("model.norm", (2, 8), (1, 2), "model.norm.weight is float32 [8]"),
    (QUERY, (2, 8), (8, 3), "do not fit each other"), (QUERY, (2, 0), (0, 2), "empty factors")])
def test_an_adapter_of_another_base_is_refused_by_name(tmp_path, module, down, up, cause):
    lora = write_adapter(tmp_path / "lora", {module: (np.ones(down), np.ones(up))})
    assert cause in refusal(f"adapter={lora}", hub.write_model(tmp_path / "base"))


def test_an_adapter_has_to_be_whole(tmp_path):
    base = hub.write_model(tmp_path / "base")
    lora = write_adapter(tmp_path / "lora", {QUERY: (np.ones((2, 8)), np.ones((8, 2)))})
    weights = lora / "adapter_model.safetensors"
    sound = weights.read_bytes()
    for arrays, cause in [({f"base_model.model.{QUERY}.lora_A.weight": np.ones((2, 8))}, "has no lora_B"),
                          ({f"base_model.model.{QUERY}.lora_E": [1]}, "no part of LoRA"),
                          ({f"{QUERY}.lora_A.weight": [1]}, "does not start with"), ({}, "has no lora_A")]:
        write_safetensors(weights, arrays)
        assert cause in refusal(f"adapter={lora}", base)
    weights.write_bytes(sound[:-4])
    assert "adapter_model.safetensors" in refusal(f"adapter={lora}", base)
    weights.write_bytes(sound)
    (lora / "adapter_config.json").unlink()
    assert "no adapter_config.json" in refusal(f"adapter={lora}", base)


def test_targets_without_factors_are_named_unless_the_config_explains_them(tmp_path):
    base = hub.write_model(tmp_path / "base")
    lora = write_adapter(tmp_path / "lora", {QUERY: (np.ones((2, 8)), np.ones((8, 2)))},
                         target_modules=["q_proj"])
    assert "model.layers.1.self_attn.q_proj" in smtool("info", "-o", f"adapter={lora}", base).stderr
    change_adapter(lora, layers_to_transform=0)
    assert facts(f"adapter={lora}", base, "Not adapted") == []


def test_a_sum_that_the_type_cannot_hold_is_no_infinity(tmp_path):
    np.savez(tmp_path / "base.npz", **{"fc.weight": np.full((2, 2), 60000, np.float16)})
    lora = write_adapter(tmp_path / "lora", {"fc": (np.full((1, 2), 100), np.full((2, 1), 100))})
    result = smtool("cat", "-o", f"adapter={lora}", tmp_path / "base.npz", "npy/fc.weight.npy", status=1)
    assert "too large for float16" in result.stderr
