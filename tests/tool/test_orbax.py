"""Orbax saves: what Orbax wrote, how one is found, and what damage does."""
import json
import os
import resource
import shutil

import numpy as np
import pytest

from support import orbax
from support.archives import PACKERS, files_of, write
from support.findings import check, codes, expect
from support.fixtures import digest
from support.hub import llama, mark_of, write_model, write_weights
from support.programs import capped, smtool
from support.tree_reading import cat, cat_array, ls, parse_tsv, summary, variable_rows

SAVES = [*(f"{tree}-{store}-{zarr}" for tree in ("kinds", "sharded") for store in ("ocdbt", "files")
           for zarr in (2, 3)),
         "uncompressed-2", "uncompressed-3", "deep", "processes", "processes-files", "run/9",
         "items/checkpoint_00000050", "aggregated", "old-run/1",
         *(f"{store}-{word}-metadata" for store in ("ocdbt", "files") for word in ("with", "without"))]
GRID = np.arange(7 * 10 * 3, dtype=np.int16).reshape(7, 10, 3)
OTHER = np.float32([1, 2, 3])
WRITERS = [orbax.write_files, orbax.write_database]


@pytest.fixture(scope="module")
def saves(tmp_path_factory):
    return tmp_path_factory.mktemp("orbax")


@pytest.fixture(scope="module", autouse=True)
def truth(saves):
    return orbax.unpack_saves(saves)


@pytest.fixture
def copy(saves, tmp_path):
    return lambda name, to=None: shutil.copytree(saves / name, tmp_path / (to or name))


def contents(model):
    """As truth.json has them, with None for a tensor that cannot be read."""
    def describe(row):
        result = smtool("cat", model, f"variables/{row['path']}/value.raw", status=None)
        return None if result.status else {"dtype": row["dtype"], "shape": json.loads(row["shape"]),
                                           "raw": digest(result.data)}
    return {key: describe(row) for key, row in variable_rows(model).items()}


def spoiled(model, truth):
    """The keys that cannot be read. All the others must be right."""
    found = contents(model)
    assert found.keys() == truth.keys()
    assert all(found[key] in (None, truth[key]) for key in truth)
    return {key for key in found if not found[key]}


def roles(model):
    return {key: row["role"] for key, row in variable_rows(model).items()}


def flip(path, at):
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.write_bytes(content)


def with_other(values):
    return values | orbax.zarr2("other", OTHER, [3])


def spoils_only_w(model, code, *phrases):
    assert expect(check(model, status=1), "error", code, *phrases)["tensor"] == "w"
    assert smtool("cat", model, "npy/w.npy", status=None).status
    assert np.array_equal(cat_array(model, "npy/other.npy"), OTHER)


@pytest.mark.parametrize("name", SAVES)
def test_values_are_those_that_orbax_restores(saves, truth, name):
    assert contents(saves / name) == truth[name]
    remarks = [(finding["severity"], finding["code"]) for finding in check(saves / name, status=0)]
    assert remarks == [("note", "unlisted_tensors")] * (name == "old-run/1")
    assert summary(saves / name)["format"] == "orbax"


@pytest.mark.parametrize("name", ["processes", "processes-files", "files-with-metadata"])
def test_any_file_stands_for_its_item(saves, name):
    files = [path for path in sorted((saves / name).rglob("*")) if path.is_file()]
    for path in files[::max(len(files) // 20, 1)]:
        assert summary(path)["source"] == str(saves / name)
        shown = smtool("info", "--json", path.name, cwd=path.parent).stdout
        assert json.loads(shown)["source"] == str(saves / name), path


def test_files_of_a_step_stand_for_it(saves):
    step = saves / "items/checkpoint_00000050"
    for name in "_CHECKPOINT_METADATA", "config/metadata":
        assert summary(step / name)["source"] == str(step)
    assert summary(step / "params/ocdbt.process_0")["source"] == str(step / "params")


@pytest.mark.parametrize("kind", ["zip", "zip-stored", "tar.gz"])
@pytest.mark.parametrize("name, step", [("run", "run/100"), ("sharded-files-3", "sharded-files-3")])
def test_in_an_archive_and_below_folders(saves, truth, tmp_path, kind, name, step):
    archive = write(tmp_path / "archive", PACKERS[kind](files_of(saves / name, "a/b/")))
    assert contents(archive) == truth[step]


def test_two_saves_in_an_archive_are_two_models(saves, tmp_path):
    files = files_of(saves / "small-files", "a/") | files_of(saves / "small-ocdbt", "b/")
    assert "name one of them" in smtool("info", write(tmp_path / "x", PACKERS["tar"](files)), status=2).stderr


def test_checksum_of_a_zip_guards_the_chunks(tmp_path):
    item = orbax.write_files(tmp_path / "item", with_other(orbax.zarr2("w", GRID, [4, 4, 2])))
    archive = write(tmp_path / "item.zip", PACKERS["zip-stored"](files_of(item)))
    assert "verified" in smtool("check", archive).stdout
    flip(archive, archive.read_bytes().index((item / "w/1.1.1").read_bytes()) + 12)
    spoils_only_w(archive, "checksum")


def test_check_claims_only_the_checksums_that_there_are(saves):
    assert "verified" in smtool("check", saves / "small-ocdbt").stdout
    assert "1 of them has no checksums" in smtool("check", saves / "deep").stdout
    assert "no checksums" in smtool("check", saves / "small-files").stdout


def test_roles(saves, tmp_path):
    prefixes = {"run": "opt_state/", "items": "opt_state/", "items/checkpoint_00000050/opt_state": ""}
    for model, prefix in prefixes.items():
        for key, role in roles(saves / model).items():
            assert role == ("optimizer" if key.startswith(prefix) else "other" if key == "step" else "weight")
    expected = {"state.opt_state.trace.w": "optimizer", "adam.mu.w": "optimizer", "adam.count": "optimizer",
                "vae.mu.kernel": "weight", "optimizer.model.w.value": "weight", "rngs.key.value": "other"}
    values = {key: value for name in expected for key, value in orbax.zarr2(name, OTHER, [3]).items()}
    found = roles(orbax.write_files(tmp_path, values))
    assert {key.replace("/", "."): role for key, role in found.items()} == expected


def test_items_of_json_are_metadata(saves):
    items = json.loads(cat(saves / "items", "metadata.json"))["items"]
    assert items == {"config": {"rate": 0.5}, "metrics": {"accuracy": 0.75, "loss": "NaN"}}


def test_weights_are_exported(saves, tmp_path):
    smtool("edit", saves / "run", tmp_path / "w.safetensors", "--weights")
    assert list(variable_rows(tmp_path / "w.safetensors")) == ["params/dense/bias", "params/dense/kernel",
                                                               "params/mu/kernel"]
    smtool("diff", "--weights", saves / "run", tmp_path / "w.safetensors")


@pytest.mark.parametrize("file", ["100/default/_METADATA", "9/_CHECKPOINT_METADATA", "100/default/d/*",
                                  "9/default/manifest.ocdbt", "9/default/ocdbt.process_0/d/*"])
def test_no_output_overwrites_a_file_of_the_run(copy, file):
    run = copy("run")
    before = files_of(run)
    assert "own files" in smtool("cp", run, "summary.txt", next(run.glob(file)), status=2).stderr
    assert files_of(run) == before


# Runs

def steps_of(run):
    return json.loads(smtool("history", "--json", run).stdout)["checkpoints"]


@pytest.mark.parametrize("name, steps", [("run", ["9", "10", "100"]), ("old-run", ["1", "2"]),
                                         ("items", ["checkpoint_00000050", "checkpoint_00000100"])])
def test_run_stands_for_its_highest_step(saves, truth, name, steps):
    assert f"chose {saves / name / steps[-1]}, the highest step" in smtool("info", saves / name).stderr
    assert contents(saves / name) == truth[f"{name}/{steps[-1]}"]
    assert steps_of(saves / name) == steps
    assert ls(saves / name, "", "-o", "all") == sorted([*steps, "latest"])
    assert cat(saves / name, "latest/variables.tsv", "-o", "all") == cat(saves / name, "variables.tsv")


def withhold_commit(step):
    path = step / "_CHECKPOINT_METADATA"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"commit_timestamp_nsecs": None}))
    return step


@pytest.mark.parametrize("unfinish", [withhold_commit,
                                      lambda step: step.rename(f"{step}.orbax-checkpoint-tmp-17")])
def test_unfinished_step_is_skipped(copy, truth, unfinish):
    run = copy("run")
    step = unfinish(run / "100")
    assert f"{step} is unfinished" in smtool("info", run).stderr
    assert contents(run) == truth["run/10"]
    assert steps_of(run) == ["9", "10"]
    assert ls(run, "", "-o", "all") == ["10", "9", "latest"]
    expect(check(step, status=1), "error", "damaged", "has not finished")
    for name in "9", "10":
        shutil.rmtree(run / name)
    result = smtool("cat", run, "export/weights.npz", status=None)
    assert result.status and "has not finished" in result.stderr


@pytest.mark.parametrize("given", ["outer", "outer/run"])
@pytest.mark.parametrize("lost", ["*", "default", "default/*", "default/d", "default/_METADATA"])
def test_destroyed_latest_step_is_damage(copy, tmp_path, given, lost):
    run = copy("run", "outer/run")
    shutil.rmtree(run / "9")
    for path in list((run / "100").glob(lost)):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    result = smtool("check", tmp_path / given, status=None)
    assert result.status and f"{run}/100" in result.stdout + result.stderr
    assert smtool("cat", tmp_path / given, "export/weights.npz", status=None).status
    assert "100" in ls(run, "", "-o", "all")


def test_history_names_a_destroyed_step(copy):
    run = copy("run")
    shutil.rmtree(run / "10")
    (run / "10").mkdir()
    result = smtool("history", run, status=None)
    assert "holds no item" in result.stdout + result.stderr


def test_latest_step_that_is_a_file(copy):
    run = copy("run")
    write(run / "200", b"")
    assert f"{run}/200 is a step" in smtool("info", run, status=2).stderr


def test_two_series_are_no_run(copy, tmp_path):
    copy("small-files", "best_1")
    copy("small-ocdbt", "last_2")
    assert "name one of them" in smtool("info", tmp_path, status=2).stderr


def test_step_without_an_item_is_incomplete(copy):
    step = copy("items/checkpoint_00000050", "step")
    shutil.rmtree(step / "opt_state")
    expect(check(step, status=1), "error", "missing_shard", "lacks its item opt_state")
    assert all(key.startswith("params/") for key in variable_rows(step))
    assert "may lack tensors" in smtool("cat", step, "export/variables.npz", status=1).stderr


@pytest.mark.parametrize("ending", ["", "/", "/."])
def test_step_without_its_list_of_items(copy, tmp_path, ending):
    step = copy("items/checkpoint_00000050", "run/checkpoint_00000100")
    (step / "_CHECKPOINT_METADATA").unlink()
    shutil.rmtree(step / "params")
    (step / "opt_state/array_metadatas").mkdir(exist_ok=True)  # as Orbax writes it since 0.11
    expect(check(f"{step}{ending}", status=0), "warning", "unlisted_tensors", "more items than opt_state")
    copy("items/checkpoint_00000050", "run/checkpoint_00000050")
    for given in (f"{step}{ending}", step.parent):
        expect(check(given, status=1), "error", "missing_shard", "the item params")


# Damage to what Orbax wrote

def test_missing_process_spoils_only_its_tensors(copy, truth):
    save = copy("processes")
    file = next((save / "ocdbt.process_1/d").iterdir())
    size = file.stat().st_size
    os.truncate(file, 10)
    assert " holds 10 of " in expect(check(save, status=1), "error", "short_shard", file)["message"]
    assert size > 10 and spoiled(save, truth["processes"]) == {"both"}
    file.write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize {size}\n")
    expect(check(save, status=1), "error", "lfs_pointer", file)
    file.unlink()
    expect(check(save, status=1), "error", "missing_shard", file)
    assert spoiled(save, truth["processes"]) == {"both"}


def test_damaged_node_spoils_only_the_tensors_below_it(copy, truth):
    save = copy("deep")
    file = max((save / "d").iterdir(), key=lambda path: path.stat().st_size)
    flip(file, 40)
    expect(check(save, status=1), "error", "checksum", file, "the node at byte 0")
    assert 0 < len(spoiled(save, truth["deep"])) < 10


def test_manifest_is_verified_unless_that_is_waived(copy):
    save = copy("small-ocdbt")
    expected = smtool("cat", save, "npy/a.npy").data
    flip(save / "manifest.ocdbt", -1)
    expect(check(save, status=1), "error", "checksum", "manifest.ocdbt")
    assert smtool("cat", "-o", "noverify", save, "npy/a.npy").data == expected


@pytest.mark.parametrize("name, file, damage, code, phrase", [
    ("sharded-files-2", "both/1.1", os.unlink, "missing_shard", "is missing"),
    ("sharded-files-2", "both/.zarray", os.unlink, "missing_shard", "is missing"),
    ("sharded-files-2", "both/.zarray", lambda path: os.truncate(path, 30), "damaged", "JSON"),
    ("sharded-files-2", "both/1.1", lambda path: os.truncate(path, 30), "short_shard", "0 of 4608 bytes"),
    ("sharded-files-2", "both/1.1", lambda path: flip(path, 0), "damaged", "does not decompress"),
    ("sharded-files-3", "both/c/1/1", lambda path: flip(path, -10), "checksum", "index"),
    ("sharded-files-3", "both/c/1/1", lambda path: os.truncate(path, 8), "short_shard", "8 of 20 bytes"),
])
def test_damaged_file_spoils_one_tensor(copy, truth, name, file, damage, code, phrase):
    save = copy(name)
    damage(save / file)
    expect(check(save, status=1), "error", code, save / file, phrase)
    assert spoiled(save, truth[name]) == {"both"}


@pytest.mark.parametrize("name, file", [("sharded-ocdbt-3", "_METADATA"), ("sharded-files-2", "_METADATA"),
                                        ("aggregated", "checkpoint"),
                                        ("files-without-metadata", "checkpoint")])
def test_cut_list_leaves_the_model_incomplete(copy, name, file):
    save = copy(name)
    os.truncate(save / file, (save / file).stat().st_size // 2)
    assert check(save, status=1) and variable_rows(save)
    assert "may lack tensors" in smtool("cat", save, "export/variables.npz", status=1).stderr


def test_lost_aggregate_file_is_missed(copy, truth):
    save = copy("files-with-metadata")
    (save / "checkpoint").unlink()
    assert spoiled(save, truth[save.name]) == truth[save.name].keys() - {"params/kernel", "params/zeros"}
    save = copy("ocdbt-without-metadata")
    (save / "checkpoint").unlink()
    expect(check(save, status=1), "error", "missing_shard", "has no _METADATA")


def test_lost_strings(copy, truth):
    save = copy("kinds-ocdbt-2")
    (save / "_strings.json").unlink()
    expect(check(save, status=1), "error", "missing_shard", "_strings.json")
    assert spoiled(save, truth[save.name]) == {"text"}


# What Orbax does not write

@pytest.mark.parametrize("write_item", WRITERS)
@pytest.mark.parametrize("values", [
    orbax.zarr2("w", GRID, [4, 4, 2]),
    orbax.zarr2("w", GRID, [9, 1, 5], dimension_separator="/"),
    orbax.zarr2("w", GRID.astype(">i2"), [2, 3, 3], compressor=None),
    orbax.zarr3("w", GRID, [4, 4, 2], separator="."),
    orbax.zarr3("w", GRID, [2, 2, 1], [4, 8, 2]),
    orbax.zarr3("w", GRID, [3, 5, 3], [6, 5, 3], index_is_first=True),
])
def test_edge_chunks(tmp_path, write_item, values):
    item = write_item(tmp_path, values)
    assert np.array_equal(cat_array(item, "npy/w.npy"), GRID)
    assert check(item, status=0) == []


def test_array_that_is_named_as_the_aggregate_file(tmp_path):
    assert check(orbax.write_files(tmp_path, orbax.zarr2("checkpoint", OTHER, [3])), status=0) == []


def test_tree_without_arrays_needs_no_manifest(tmp_path):
    assert codes(check(orbax.write_files(tmp_path, {}, use_ocdbt=True), status=0)) == {"empty_weights"}


def test_empty_array(tmp_path):
    item = orbax.write_files(tmp_path, {"w/.zarray": orbax.zarr2_metadata([0, 3], [1, 3], "<f4")})
    assert cat_array(item, "npy/w.npy").shape == (0, 3)
    assert check(item, status=0) == []


@pytest.mark.parametrize("write_item", WRITERS)
def test_absent_chunk_is_damage(tmp_path, write_item):
    values = with_other(orbax.zarr2("w", GRID, [4, 10, 3]))
    del values["w/1.0.0"]
    spoils_only_w(write_item(tmp_path, values), "missing_shard", "w/1.0.0")


def test_absent_chunks_are_zeros_if_the_save_leaves_those_out(tmp_path):
    values = orbax.zarr2("w", GRID, [4, 10, 3]) | {"z/.zarray": orbax.zarr2_metadata([5], [5], "<f4")}
    del values["w/1.0.0"]
    item = orbax.write_files(tmp_path, values, store_array_data_equal_to_fill_value=False)
    assert np.array_equal(cat_array(item, "npy/w.npy"), np.concatenate([GRID[:4], 0 * GRID[4:]]))
    assert np.array_equal(cat_array(item, "npy/z.npy"), np.zeros(5))
    expect(check(item, status=0), "warning", "absent_chunks", "2 tensors")
    write(item / "z/.zarray", orbax.zarr2_metadata([5], [5], "<f4", fill_value=1))
    expect(check(item, status=1), "error", "unsupported", "fill value")


def test_chunk_that_a_shard_lacks(tmp_path):
    values = orbax.zarr3("w", np.int8([1, 2]), [1], [2]) | {"w/c/0": orbax.shard([None, orbax.frame(b"\2")])}
    expect(check(orbax.write_files(tmp_path, values), status=1), "error", "missing_shard", "lack 1 chunk")
    orbax.write_files(tmp_path, values, store_array_data_equal_to_fill_value=False)
    assert cat_array(tmp_path, "npy/w.npy").tolist() == [0, 2]


@pytest.mark.parametrize("fields, phrase", [
    ({"compressor": {"id": "blosc"}}, 'compressor "blosc"'),
    ({"filters": [{"id": "delta"}]}, 'filter "delta"'),
    ({"order": "F"}, 'order "F"'), ({"dtype": "<M8[s]"}, 'type "<M8[s]"')])
def test_unsupported_array_spoils_no_other(tmp_path, fields, phrase):
    item = orbax.write_files(tmp_path, with_other(orbax.zarr2("w", GRID, GRID.shape, **fields)))
    spoils_only_w(item, "unsupported", phrase)
    assert variable_rows(item)["w"]["shape"] == "[7,10,3]"


def test_leaf_of_a_custom_type(tmp_path):
    item = orbax.write_files(tmp_path, with_other({}))
    tree = orbax.tree_metadata(["other/.zarray", "w/.zarray"]).replace(b"jax.Array", b"MyState")
    write(item / "_METADATA", tree)
    spoils_only_w(item, "unsupported", "MyState")


def test_unsupported_codec_of_zarr3(tmp_path):
    values = orbax.zarr3("w", OTHER, [3], [3], compressor="gzip") | orbax.zarr3("other", OTHER, [3])
    spoils_only_w(orbax.write_files(tmp_path, values), "unsupported", 'codec "gzip"')


@pytest.mark.parametrize("chunk, code, phrase", [
    (orbax.frame(bytes(13)), "damaged", "more than its shape needs"),
    (orbax.frame(bytes(11)), "short_shard", "11 of 12 bytes"),
    (orbax.frame(bytes(12))[:-1], "short_shard", "is cut"),
    (orbax.frame(bytes(12)) + b"more of it", "damaged", "does not decompress"),
    (b"", "short_shard", "0 of 12 bytes")])
def test_frame_must_hold_exactly_its_chunk(tmp_path, chunk, code, phrase):
    values = with_other(orbax.zarr2("w", OTHER, [3])) | {"w/0": chunk}
    spoils_only_w(orbax.write_files(tmp_path, values), code, phrase)


def test_check_reaches_the_padding_of_a_frame(tmp_path):
    values = {"w/.zarray": orbax.zarr2_metadata([10], [3 * orbax.BLOCK_SIZE], "|u1"),
              "w/0": orbax.frame_of_runs([1, 2, 3])[:-6]}
    expect(check(orbax.write_files(tmp_path, values), status=1), "error", "short_shard")


def test_cut_chunk_without_compression(tmp_path):
    values = with_other(orbax.zarr2("w", OTHER, [3], compressor=None)) | {"w/0": bytes(5)}
    spoils_only_w(orbax.write_files(tmp_path, values), "short_shard", "5 of 12 bytes")


def test_latest_version_of_a_database_is_read(tmp_path):
    item = orbax.write_database(tmp_path, with_other({}), older=3)
    assert np.array_equal(cat_array(item, "npy/other.npy"), OTHER)
    orbax.write_database(tmp_path, with_other({}), kind=1)
    expect(check(item, status=1), "error", "unsupported", "kind of OCDBT")


def test_data_file_cannot_lie_outside(tmp_path):
    values = dict(sorted(with_other(orbax.zarr2("w", OTHER, [3])).items()))
    item = orbax.write_database(tmp_path / "item", values)
    write(tmp_path / "outside", values["w/0"])
    spoils_only_w(orbax.write_root(item, orbax.leaf(values, {"w/0": "../outside"})), "denied", "outside")


def test_nodes_that_share_their_children_are_refused(tmp_path):
    values = dict(sorted(with_other({}).items()))
    body = orbax.leaf(values, {})
    for height in range(1, 9):
        node = write(tmp_path / f"d/{height}", orbax.envelope(orbax.NODE_MAGIC, body))
        body = orbax.interior(height, f"d/{height}", node.stat().st_size, 100)
    write(tmp_path / "_METADATA", orbax.tree_metadata(values))
    result = capped("check", orbax.write_root(tmp_path, body, 8), status=1)
    assert "out of order" in result.stdout + result.stderr


@pytest.mark.parametrize("shape, chunks, phrase", [([1 << 40], [1], "chunks in one tensor"),
                                                   ([2, 1], [2, 1 << 40], "longer than its tensor")])
def test_limits(tmp_path, shape, chunks, phrase):
    values = with_other({"w/.zarray": orbax.zarr2_metadata(shape, chunks, "|u1")})
    spoils_only_w(orbax.write_files(tmp_path, values), "limit", phrase)


def test_folders_that_loop_do_no_harm(tmp_path):
    item = orbax.write_files(tmp_path, with_other({}))
    (item / "loop").symlink_to(".")
    assert np.array_equal(cat_array(item, "npy/other.npy"), OTHER)


def test_aggregated_tree_has_a_limit_of_depth(tmp_path):
    write(tmp_path / "checkpoint", b"\x81\xa1a" * 200 + b"\1")
    assert "levels in its tree" in smtool("info", tmp_path, status=2).stderr


def test_aggregated_array_that_was_split(tmp_path):
    split = b"\x82\xb9__msgpack_chunked_array__\xc3\xa6chunks\x81\xa10\xc7\2\1ab"
    write(tmp_path / "checkpoint", b"\x82\xa1w" + split + b"\xa4step\xd1\xff\0")
    assert codes(check(tmp_path, status=1)) == {"unsupported"}
    assert cat_array(tmp_path, "npy/step.npy") == -256


@pytest.mark.parametrize("write_item", WRITERS)
def test_thousands_of_files_with_few_descriptors(tmp_path, write_item):
    array = np.arange(4 * 2500, dtype=np.int32).reshape(4, 2500)
    item = write_item(tmp_path, orbax.zarr2("w", array, [4, 1]))
    result = smtool("cat", item, "variables/w/value.raw",
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)))
    assert result.data == array.tobytes()


def write_item(folder):
    return orbax.write_files(folder, orbax.zarr2("layer.kernel.value", np.ones((2, 3), "f"), [2, 3]))


@pytest.mark.parametrize("name", ["1", "."])
def test_weights_with_a_config_go_before_a_save_in_their_folder(tmp_path, name):
    write_item(write_model(tmp_path, 7) / name)
    assert mark_of(tmp_path) == 7


@pytest.mark.parametrize("other", ["model.pt", "seed_2/model.safetensors"])
def test_folder_with_a_model_of_another_format_is_no_run(tmp_path, other):
    write_item(tmp_path / "seed_1")
    write_weights(tmp_path / other, llama())
    assert "name one of them" in smtool("info", tmp_path, status=2).stderr
    assert smtool("check", "-o", "all", tmp_path).stdout.endswith("2 of 2 models ok\n")


def test_export_within_a_save_is_a_model_too(tmp_path):
    write_model(write_item(tmp_path) / "hf")
    assert "hf/model.safetensors: ok" in smtool("check", "-o", "all", tmp_path).stdout


def test_uses_of_weights_that_nnx_wraps(tmp_path):
    [row] = parse_tsv(cat(write_item(tmp_path), "uses.tsv"))
    assert (row["name"], row["layer"], row["kind"]) == ("layer/kernel/value", "layer", "kernel")
