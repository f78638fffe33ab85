"""smtool history: its figures, its verdicts, and which checkpoints it takes."""
import json
import os

import numpy as np
import pytest

from support.bundle import Bundle, flip_byte, write_bundle
from support.fixtures import FIXTURES
from support.programs import smtool
from support.slices import grid
from support.tensor import Sparse, bfloat16

NAN, INF = np.nan, np.inf
SHARD = "data-00000-of-00001"


def write_run(folder, *steps, name="ckpt-{}"):
    for number, tensors in enumerate(steps, 8):
        write_bundle(folder / name.format(number), tensors)
    return folder


def history(*arguments, status=0):
    return json.loads(smtool("history", "--json", *arguments, status=status).data)


def table(*arguments, status=0):
    header, *rows = (line.split("\t") for line in
                     smtool("history", "--tsv", *arguments, status=status).stdout.splitlines())
    assert header == ["checkpoint", "name", "nan", "inf", "l2", "drift"]
    return {(row[0], row[1]): [None if field == "-" else float(field) for field in row[2:]] for row in rows}


def test_a_diverging_run_is_told_by_name_and_in_order_of_step(tmp_path):
    def step(middle, head, late=1.0):
        return {"frozen": [1.0], "middle": [middle], "head": [head, 1.0], "late": [late],
                "head/Adam": [NAN], "global_step": int(middle)}

    run = write_run(tmp_path, step(1.0, 1.0), step(3.0, 1.5), step(4.0, NAN), step(4.0, NAN, INF))
    assert history(run, status=1) == {
        "checkpoints": ["ckpt-8", "ckpt-9", "ckpt-10", "ckpt-11"],
        "first_not_finite": {"checkpoint": "ckpt-10", "names": ["head"]},
        "largest_drift": {"checkpoint": "ckpt-9", "name": "middle", "drift": 2},
        "unchanged": ["frozen"], "not_followed": [], "skipped": []}
    lines = smtool("history", run, status=1).stdout.splitlines()
    assert lines[1] == "The first NaN is in ckpt-10, in head."
    assert ["middle", "2", "ckpt-8", "->", "ckpt-9"] in [line.split() for line in lines]
    assert lines[-2:] == ["Never changed, 1 of 4:", "  frozen"]


def test_an_object_checkpoint_goes_by_the_names_of_its_variables():
    report = history(FIXTURES / "keras-adam-checkpoint")
    assert (report["largest_drift"], report["unchanged"]) == (None, [])
    assert {name for _, name in table(FIXTURES / "keras-adam-checkpoint")} == {
        f"my_dense_{layer}/{weight}" for layer in (1, 2) for weight in ("kernel", "bias")}


@pytest.mark.threads
def test_the_figures_of_a_long_run_are_those_of_numpy(tmp_path):
    random = np.random.default_rng(3)
    kinds = {"large": (270_001, np.float32), "half": (3000, np.float16), "double": (77, np.float64),
             "integers": (40, np.int16), "complex": (9, np.complex64)}
    steps = [{name: (random.normal(size=size) * 50).astype(dtype) for name, (size, dtype) in kinds.items()}]
    for number in range(1, 17):
        steps.append({name: (old + random.normal(size=old.size) * 3).astype(old.dtype)
                      if number % 7 == 0 or (name != "large" and random.random() < 0.6) else old
                      for name, old in steps[-1].items()})
    steps[14]["large"] = steps[14]["large"].copy()
    steps[14]["large"][[5, 270_000]] = NAN, -INF
    rows = table(write_run(tmp_path, *steps), status=1)
    assert len(rows) == len(steps) * len(kinds)
    for number, step in enumerate(steps):
        for name, value in step.items():
            after, before = value.astype(complex), steps[number - 1][name].astype(complex)
            both = np.isfinite(after) & np.isfinite(before)
            drift = np.linalg.norm(after[both] - before[both]) / np.linalg.norm(before[both])
            assert rows[f"ckpt-{number + 8}", name] == pytest.approx([
                np.isnan(value).sum(), np.isinf(value).sum(), np.linalg.norm(after[np.isfinite(after)]),
                drift if number else None], rel=1e-12)


@pytest.mark.parametrize("before, after, drift", [
    ([0.0], [0.0], 0), ([0.0], [1.0], INF), ([NAN], [1.0], None), ([1e300] * 16, [-1e300] * 16, 2),
    ([1e-300] * 16, [2e-300] * 16, 1), ([1.0], [1.0, 2.0], None), (np.float32([2]), bfloat16([3]), 0.5)])
def test_drift_at_the_edges(tmp_path, before, after, drift):
    rows = table(write_run(tmp_path, {"w": before}, {"w": after}), status=None)
    assert rows["ckpt-9", "w"][3] == drift


def test_a_bias_that_leaves_zero_has_changed_but_is_not_the_largest_drift(tmp_path):
    report = history(write_run(tmp_path, {"bias": [0.0], "w": [2.0]}, {"bias": [1.0], "w": [3.0]}))
    assert (report["largest_drift"]["name"], report["unchanged"]) == ("w", [])


def test_only_what_is_always_there_and_the_same_never_changed(tmp_path):
    run = write_run(tmp_path, {"same": [1.0], "gap": [1.0], "back": [1.0], "to nan": [1.0, 1.0]},
                    {"same": [1.0], "new": [1.0], "back": [2.0], "to nan": [1.0, NAN]},
                    {"same": [1.0], "new": [1.0], "gap": [1.0], "back": [1.0], "to nan": [1.0, NAN]})
    assert history(run, status=1)["unchanged"] == ["same"]


def test_a_weight_that_cannot_be_followed_is_named(tmp_path):
    run = write_run(tmp_path, {"dense/w": [1.0], "grown": [1.0], "head": [1.0]},
                    {"dense_1/w": [9.0], "grown": [1.0, 2.0], "head": [2.0]})
    assert sorted(history(run)["not_followed"]) == ["dense/w", "dense_1/w", "grown"]
    assert "renamed or reshaped, 3 of 4:" in smtool("history", run).stdout


def test_how_a_weight_is_stored_is_no_change(tmp_path):
    value = np.arange(12.0).reshape(3, 4)
    write_bundle(tmp_path / "ckpt-1", {"w": value})
    write_bundle(tmp_path / "ckpt-2", {"w": value}, big_endian=True)
    sliced = Bundle(tmp_path / "ckpt-3")
    sliced.add_sliced("w", value, grid(value.shape, {1: [1]}))
    sliced.write()
    assert history(tmp_path)["unchanged"] == ["w"]


def test_equal_checksums_do_not_hide_damage(tmp_path):
    run = write_run(tmp_path, *[{"w": [3.0, 4.0]}] * 10)
    for step in 9, 16:
        flip_byte(run / f"ckpt-{step}.{SHARD}", 0)
    assert [entry["checkpoint"] for entry in history(run)["skipped"]] == ["ckpt-9", "ckpt-16"]
    assert table(run)["ckpt-17", "w"] == [0, 0, 5, 0]
    assert history("-o", "noverify", run)["skipped"] == []


def test_the_last_element_of_a_large_weight_counts(tmp_path):
    size = 1 << 24
    run = write_run(tmp_path, *({"w": Sparse("float32", [size], {4 * size - 4: np.float32(last).tobytes()})}
                                for last in (2, 3)))
    assert table(run)["ckpt-9", "w"] == [0, 0, 3, 0.5]


@pytest.mark.parametrize("bad", [[8], [10], [15], [15, 16], [9, 11, 19]], ids=str)
@pytest.mark.parametrize("suffix, spoil", [
    (SHARD, lambda path: flip_byte(path, 1)), (SHARD, lambda path: os.truncate(path, 3)), (SHARD, os.unlink),
    ("index", lambda path: os.truncate(path, 20)), ("index", os.unlink)],
    ids=["flipped", "short", "missing", "unfinished", "no index"])
def test_a_damaged_checkpoint_is_named_and_skipped(tmp_path, bad, suffix, spoil):
    run = write_run(tmp_path, *({"w": [NAN if step in bad else float(step)]} for step in range(8, 20)))
    for step in bad:
        spoil(run / f"ckpt-{step}.{suffix}")
    sound = [step for step in range(8, 20) if step not in bad]
    report = history(run)
    assert report["checkpoints"] == [f"ckpt-{step}" for step in sound]
    assert [entry["checkpoint"] for entry in report["skipped"]] == [f"ckpt-{step}" for step in bad]
    assert [row[3] for row in table(run).values()] == pytest.approx(
        [None] + [after / before - 1 for before, after in zip(sound, sound[1:])])
    result = smtool("history", run)
    assert all(f"skipped ckpt-{step}: " in result.stderr for step in bad)
    assert f"{len(bad)} more could not be read" in result.stdout


def test_a_run_without_a_sound_checkpoint_is_trouble(tmp_path):
    run = write_run(tmp_path, {"w": [1.0]}, {"w": [2.0]})
    for shard in run.glob("*.data*"):
        flip_byte(shard, 0)
    assert smtool("history", run, status=2).stdout == ""
    assert history("-o", "noverify", run)["checkpoints"] == ["ckpt-8", "ckpt-9"]


def test_other_models_in_the_folder_are_left_out(tmp_path):
    write_run(tmp_path, {"w": [1.0] * 4}, {"w": [2.0] * 4})
    write_run(tmp_path, *[{"state": [1.0]}] * 3, name="a-random-{}")
    write_run(tmp_path, *[{"w": [NAN] * 9}] * 3, name="best/ckpt-{}")
    write_bundle(tmp_path / "final", {"w": [NAN] * 4})
    assert history(tmp_path)["checkpoints"] == ["ckpt-8", "ckpt-9"]
    assert "left out" in smtool("history", tmp_path).stderr


@pytest.mark.parametrize("names", [
    ["w.08-0.25", "w.09-1e-05", "w.10-nan"], ["step-9/model", "step-10/model"], ["after", "before"],
    ["loss=0.9-epoch=1", "loss=0.4-epoch=2"], ["v1.9", "v1.10"]], ids=str)
def test_names_of_a_run(tmp_path, names):
    for name in names:
        write_bundle(tmp_path / name, {"w": [1.0]})
    assert history(tmp_path)["checkpoints"] == names


def test_listed_models_keep_their_order_unless_they_are_numbered(tmp_path):
    write_run(tmp_path, {"w": [1.0]}, {"w": [2.0]}, {"w": [3.0]})
    files = sorted(path.name for path in tmp_path.iterdir())
    assert json.loads(smtool("history", "--json", *files, cwd=tmp_path).data)["checkpoints"] == [
        "ckpt-8", "ckpt-9", "ckpt-10"]
    start = write_bundle(tmp_path / "start", {"net/w": [4.0]})
    assert history(start, tmp_path / "ckpt-8")["largest_drift"] == {
        "checkpoint": str(tmp_path / "ckpt-8"), "name": "net/w", "drift": 0.75}


@pytest.mark.parametrize("joint", "/.")
def test_a_frozen_backbone_is_one_line(tmp_path, joint):
    frozen = {joint.join(["backbone", str(number), "kernel"]): [1.0] for number in range(30)}
    frozen["head/scale"] = [1.0]
    run = write_run(tmp_path, frozen | {"head/bias": [1.0]}, frozen | {"head/bias": [2.0]})
    assert smtool("history", run).stdout.splitlines()[-2:] == [
        f"  backbone{joint}*  30 weights", "  head/scale"]


@pytest.mark.parametrize("arguments, said", [
    (["--json", "--tsv", "."], "one of"), (["nowhere"], "nowhere"), (["ckpt-8", "nowhere"], "nowhere"),
    ([], "usage"), (["--plot", "no/plot.svg", "ckpt-8"], "no/plot.svg"), (["words"], "no weights"),
    (["--plot", "ckpt-8.index", "ckpt-8"], "no picture"), (["empty"], "holds no"),
    (["--plot", f"ckpt-8.{SHARD}", "words"], "no picture"), (["--plot", "m.svg", "m.svg"], "own files")],
    ids=str)
def test_what_cannot_be_done_is_said(tmp_path, arguments, said):
    write_run(tmp_path, {"w": [1.0]})
    write_bundle(tmp_path / "words", {"w": [b"text"]})
    (tmp_path / "empty").mkdir()
    with open(tmp_path / "m.svg", "wb") as misnamed:
        np.save(misnamed, [1.0])
    assert said in smtool("history", *arguments, cwd=tmp_path, status=2).stderr
    smtool("check", tmp_path / "ckpt-8")
