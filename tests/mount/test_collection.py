"""What a mount of several models, or of everything below a folder, shows."""
import json
import os
import shutil
import subprocess

import pytest

from support.bundle import flip_byte
from support.fixtures import EXPECTED, FIXTURES, copy_fixture
from support.folder_contents import contents, names
from support.mount import is_mounted, mount
from support.programs import smfs
from support.state_file import write_state_file
from support.trainer import raw_path, save, shows_step

SAVED_MODEL = FIXTURES / "tf1-add-accumulate"


def source_of(model):
    return json.loads((model / "summary.json").read_text())["source"]


@pytest.mark.parametrize("given, shown", [
    (["old", "new"], ["old", "new"]),
    (["run/ckpt-9", "run/ckpt-10"], ["ckpt-9", "ckpt-10"]),
    (["x/a/ckpt", "x/b/ckpt", "x/b/best"], ["a/ckpt", "b/ckpt", "best"]),
    (["x/run/ckpt", "y/run/ckpt"], ["x/run/ckpt", "y/run/ckpt"]),
    (["with space", "é,ü"], ["with space", "é,ü"]),
])
def test_several_models_are_named_by_the_shortest_tail_that_differs(tmp_path, given, shown):
    prefixes = [save(tmp_path / path, step) for step, path in enumerate(given)]
    with mount(*prefixes) as m:
        assert names(m) == sorted({name.split("/")[0] for name in shown})
        for step, name in enumerate(shown):
            assert shows_step(m / name, step)


def test_names_do_not_depend_on_how_a_path_is_spelled(tmp_path):
    save(tmp_path / "old/ckpt", 1)
    save(tmp_path / "new/ckpt", 2)
    with mount(".", "../new/", cwd=tmp_path / "old") as m:
        assert names(m) == ["new", "old"]
        assert shows_step(m / "old", 1) and shows_step(m / "new", 2)


def test_a_model_given_twice_appears_twice(tmp_path):
    prefix = save(tmp_path / "ckpt", 1)
    with mount(prefix, prefix) as m:
        assert [shows_step(m / name, 1) for name in names(m)] == [True, True]


def test_a_model_named_like_the_folder_of_another_hides_nothing(tmp_path):
    prefixes = [save(tmp_path / path, step) for step, path in enumerate(["a/ckpt", "b/ckpt", "c/a"])]
    with mount(*prefixes) as m:
        models = {summary.parent for pattern in ("*", "*/*") for summary in m.path.glob(f"{pattern}/npy")}
        assert sorted(map(source_of, models)) == sorted(map(str, prefixes))


def test_diff_compares_two_models_of_one_mount():
    run = FIXTURES / "training-run"
    with mount(run / "ckpt-9", run / "ckpt-10", FIXTURES / "sliced", FIXTURES / "sliced-as-whole") as m:
        assert subprocess.run(["diff", "-rq", m / "ckpt-9/npy", m / "ckpt-10/npy"]).returncode == 1
        assert subprocess.run(["diff", "-rq", m / "sliced/npy", m / "sliced-as-whole/npy"]).returncode == 0


def test_one_missing_model_among_several_refuses_the_mount(tmp_path):
    assert "absent" in smfs(SAVED_MODEL, tmp_path / "absent", tmp_path / "m", status=1).stderr
    assert not is_mounted(tmp_path / "m") and names(tmp_path) == []


@pytest.mark.parametrize("fixture, models, latest", [
    ("training-run", ["ckpt-10", "ckpt-8", "ckpt-9"], "ckpt-10"),
    ("tf1-adam-run", ["model.ckpt-1000", "model.ckpt-900"], "model.ckpt-1000"),
    ("v1-sharded", ["model.ckpt"], "model.ckpt"),
    ("v1-single-file", ["model.ckpt"], "model.ckpt"),
    ("session-bundle", ["00000123"], "00000123"),
    ("tf1-add-accumulate", ["saved_model"], "saved_model"),
])
def test_all_lists_each_model_and_latest_is_the_tree_of_a_plain_mount(fixture, models, latest):
    with mount(FIXTURES / fixture, options="all") as m, mount(FIXTURES / fixture) as plain:
        assert names(m) == sorted([*models, "latest"])
        assert os.readlink(m / "latest") == latest
        assert contents(m / "latest") == contents(plain.path)


def test_latest_is_the_highest_serving_version_by_number(tmp_path):
    for version in ("2", "10", "9"):
        shutil.copytree(SAVED_MODEL, tmp_path / version)
    with mount(tmp_path, options="all") as m:
        assert names(m) == ["10", "2", "9", "latest"]
        assert os.readlink(m / "latest") == "10"
        assert source_of(m / "9") == str(tmp_path / "9")


def test_latest_obeys_the_state_file_and_else_the_highest_step(tmp_path):
    for step in (9, 10):
        save(tmp_path / f"ckpt-{step}", step)
    with mount(tmp_path, options="all") as m:
        assert shows_step(m / "latest", 10)
    write_state_file(tmp_path, "ckpt-10", "ckpt-9")
    with mount(tmp_path, options="all") as m:
        assert shows_step(m / "latest", 9)


def test_an_estimator_shows_its_steps_and_finished_exports(tmp_path):
    run = copy_fixture("tf1-adam-run", tmp_path)
    for folder in ("export/1646034756", "export/temp-1646034999", "export/best/1646034800"):
        shutil.copytree(SAVED_MODEL, run / folder)
    (run / "eval").mkdir()
    (run / "eval/events.out.tfevents.1646034756.host").write_bytes(bytes(100))
    shutil.copy(FIXTURES / "frozen-text/model.pbtxt", run / "graph.pbtxt")
    with mount(run, options="all") as m, mount(run / "export/1646034756") as plain:
        assert names(m) == ["export", "latest", "model.ckpt-1000", "model.ckpt-900"]
        assert names(m / "export") == ["1646034756", "best"]
        assert names(m / "export/best") == ["1646034800"]
        assert contents(m / "export/1646034756") == contents(plain.path)


def test_all_takes_several_folders(tmp_path):
    save(tmp_path / "exp1/ckpt-1", 1)
    save(tmp_path / "exp2/ckpt-2", 2)
    with mount(tmp_path / "exp1", tmp_path / "exp2", options="all") as m:
        assert names(m) == ["exp1", "exp2"]
        assert shows_step(m / "exp1/latest", 1) and shows_step(m / "exp2/latest", 2)


def test_clashing_names_hide_no_model(tmp_path):
    for step, path in enumerate(["best", "best/ckpt", "latest", "ckpt-7"]):
        save(tmp_path / path, step)
    write_state_file(tmp_path, "ckpt-7")
    with mount(tmp_path, options="all") as m:
        for step, name in enumerate(["best~2", "best/ckpt", "%6Catest", "latest"]):
            assert shows_step(m / name, step)


def test_linked_versions_show_and_link_cycles_end(tmp_path):
    base = tmp_path / "base"
    base.mkdir()
    (base / "1").symlink_to(SAVED_MODEL)
    (base / "again").symlink_to(".")
    (base / "self").symlink_to("self")
    (base / "dangling").symlink_to("absent")
    with mount(base, options="all") as m:
        assert names(m) == ["1", "latest"]
        signatures = EXPECTED[SAVED_MODEL.name]["meta_graphs"]["serve"]["signatures"]
        assert names(m / "1/signatures") == sorted(signatures)


def test_temporary_and_unfinished_saves_do_not_show(tmp_path):
    for step in range(1, 7):
        save(tmp_path / f"ckpt-{step}", step)
    (tmp_path / "ckpt-2.index").unlink()
    (tmp_path / "ckpt-3.data-00001-of-00002").unlink()
    os.truncate(tmp_path / "ckpt-4.index", 0)
    os.truncate(tmp_path / "ckpt-5.index", (tmp_path / "ckpt-5.index").stat().st_size - 1)
    (tmp_path / "ckpt-6.index").rename(tmp_path / "ckpt-6.index.tempstate1234567890")
    save(tmp_path / "ckpt-7_temp/part-00000-of-00001", 7)
    save(tmp_path / "ckpt-8_temp_0123456789abcdef0123456789abcdef/part-00000-of-00001", 8)
    save(tmp_path / "export/9/variables/variables", 9)
    save(tmp_path / "export/10/variables/variables_temp/part-00000-of-00001", 10)
    with mount(tmp_path, options="all") as m:
        assert names(m) == ["ckpt-1", "latest"]
        assert shows_step(m / "latest", 1)
        assert not (m / "ckpt-3").exists()


def test_broken_models_explain_themselves_and_spare_their_neighbours(tmp_path):
    for step in (1, 2, 3):
        save(tmp_path / f"ckpt-{step}", step)
    flip_byte(tmp_path / "ckpt-1.index", 10)
    os.truncate(tmp_path / "ckpt-2.data-00000-of-00002", 100)
    (tmp_path / "lfs").mkdir()
    (tmp_path / "lfs/saved_model.pb").write_text("version https://git-lfs.github.com/spec/v1\nsize 9\n")
    with mount(tmp_path, options="all") as m:
        assert "ckpt-1.index" in (m / "ckpt-1/problems.txt").read_text()
        assert names(m / "ckpt-1/variables") == []
        assert "ckpt-2.data-00000-of-00002" in (m / "ckpt-2/problems.txt").read_text()
        with pytest.raises(OSError, match="Input/output error"):
            raw_path(m / "ckpt-2").read_bytes()
        assert "LFS" in (m / "lfs/problems.txt").read_text()
        assert (m / "ckpt-3/problems.txt").read_text() == ""
        assert shows_step(m / "ckpt-3", 3)
        subprocess.run(["ls", "-lR", m], check=True, stdout=subprocess.DEVNULL)


def test_all_refuses_what_is_not_a_directory(tmp_path):
    result = smfs("-o", "all", FIXTURES / "training-run/ckpt-9.index", tmp_path / "m", status=1)
    assert "directory" in result.stderr
