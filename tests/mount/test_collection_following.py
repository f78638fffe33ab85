"""A mount with -o all follows its source."""
import os
import shutil

import pytest

from support.fixtures import FIXTURES
from support.folder_contents import names
from support.mount import mount
from support.polling import eventually
from support.process_facts import held_deleted_files, held_files
from support.state_file import write_state_file
from support.trainer import delete, raw_path, save, shows_step, weights

pytestmark = pytest.mark.threads


def test_checkpoints_appear_in_an_empty_folder_and_go_away(tmp_path):
    with mount(tmp_path, options="all") as m:
        assert names(m) == [] and not (m / "ckpt-1").exists() and not (m / "latest").exists()
        save(tmp_path / "ckpt-1", 1)
        assert eventually(lambda: shows_step(m / "ckpt-1", 1) and shows_step(m / "latest", 1))
        save(tmp_path / "ckpt-2", 2)
        delete(tmp_path / "ckpt-1")
        assert eventually(lambda: names(m) == ["ckpt-2", "latest"] and shows_step(m / "latest", 2))
        assert eventually(lambda: not raw_path(m / "ckpt-1").exists())


def test_latest_follows_the_state_file_backwards_too(tmp_path):
    for step in (1, 2):
        save(tmp_path / f"ckpt-{step}", step)
    write_state_file(tmp_path, "ckpt-2")
    with mount(tmp_path, options="all") as m:
        assert shows_step(m / "latest", 2)
        write_state_file(tmp_path, "ckpt-1")
        assert eventually(lambda: shows_step(m / "latest", 1))


def test_a_save_appears_only_once_its_index_is_whole(tmp_path):
    save(tmp_path / "ckpt-1", 1)
    index = (tmp_path / "ckpt-1.index").read_bytes()
    (tmp_path / "ckpt-1.index").write_bytes(index[:-8])
    with mount(tmp_path, options="all") as m:
        assert names(m) == []
        (tmp_path / "ckpt-1.index").write_bytes(index)
        assert eventually(lambda: shows_step(m / "ckpt-1", 1))


def test_a_shard_that_is_still_being_copied_is_a_problem_until_it_is_whole(tmp_path):
    save(tmp_path / "ckpt-1", 1)
    shard = tmp_path / "ckpt-1.data-00000-of-00002"
    whole = shard.read_bytes()
    os.truncate(shard, 100)
    with mount(tmp_path, options="all") as m:
        assert shard.name in (m / "ckpt-1/problems.txt").read_text()
        with shard.open("ab") as file:
            file.write(whole[100:])
        assert eventually(lambda: (m / "ckpt-1/problems.txt").read_text() == "")
        assert shows_step(m / "ckpt-1", 1)


def test_an_export_appears_in_a_new_folder_which_goes_with_it(tmp_path):
    with mount(tmp_path, options="all") as m:
        shutil.copytree(FIXTURES / "many-signatures", tmp_path / "export/temp-1646034756")
        (tmp_path / "export/temp-1646034756").rename(tmp_path / "export/1646034756")
        assert eventually(lambda: names(m / "export") == ["1646034756"])
        assert names(m / "export/1646034756/assets") == names(FIXTURES / "many-signatures/assets")
        shutil.rmtree(tmp_path / "export")
        assert eventually(lambda: held_files(m.pid, tmp_path) == [])
        assert eventually(lambda: names(m) == [])


def test_the_source_may_be_deleted_and_made_again(tmp_path):
    save(tmp_path / "run/ckpt-1", 1)
    with mount(tmp_path / "run", options="all") as m:
        assert shows_step(m / "latest", 1)
        shutil.rmtree(tmp_path / "run")
        assert eventually(lambda: names(m) == [])
        save(tmp_path / "run/ckpt-1", 2)
        assert eventually(lambda: shows_step(m / "latest", 2))


def test_an_open_file_outlives_its_checkpoint_whose_space_is_then_released(tmp_path):
    save(tmp_path / "ckpt-1", 1)
    with mount(tmp_path, options="all") as m:
        with raw_path(m / "ckpt-1").open("rb") as file:
            delete(tmp_path / "ckpt-1")
            assert eventually(lambda: names(m) == [])
            assert held_deleted_files(m.pid, tmp_path)
            assert file.read() == weights(1, "a").tobytes()
        assert eventually(lambda: held_files(m.pid, tmp_path) == [])


def test_a_deleted_checkpoint_is_released_though_nobody_looks(tmp_path):
    save(tmp_path / "ckpt-1", 1)
    with mount(tmp_path, options="all") as m:
        assert shows_step(m / "ckpt-1", 1) and held_files(m.pid, tmp_path)
        delete(tmp_path / "ckpt-1")
        assert eventually(lambda: held_files(m.pid, tmp_path) == [])


def test_an_open_listing_of_the_run_holds_no_deleted_checkpoint(tmp_path):
    save(tmp_path / "ckpt-1", 1)
    with mount(tmp_path, options="all") as m, os.scandir(m):
        assert shows_step(m / "ckpt-1", 1)
        delete(tmp_path / "ckpt-1")
        assert eventually(lambda: held_files(m.pid, tmp_path) == [], seconds=5)


@pytest.mark.parametrize("index_in_place", [False, True])
def test_a_prefix_saved_again_shows_the_new_save_while_open_files_keep_the_old(tmp_path, index_in_place):
    save(tmp_path / "weights", 1)
    with mount(tmp_path, options="all") as m:
        table = (m / "weights/variables.tsv").read_text()
        assert raw_path(m / "weights", "b").read_bytes() == weights(1, "b").tobytes()
        with raw_path(m / "weights").open("rb") as file:
            save(tmp_path / "weights", 2, index_in_place=index_in_place)
            assert eventually(lambda: shows_step(m / "weights", 2))
            assert (m / "weights/variables.tsv").read_text() != table
            assert file.read() == weights(1, "a").tobytes()
        assert eventually(lambda: held_deleted_files(m.pid, tmp_path) == [])


def test_a_model_that_was_listed_but_never_opened_gives_the_new_save_at_once(tmp_path):
    save(tmp_path / "weights", 1)
    with mount(tmp_path, options="all") as m:
        assert (m / "weights").is_dir()
        save(tmp_path / "weights", 2)
        assert shows_step(m / "weights", 2)
