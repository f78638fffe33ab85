"""Hugging Face folders through a mount: what it shares, reads and follows."""
import os

import pytest

from support.archives import write
from support.folder_contents import names
from support.hub import CONFIG, MARK, write_json, write_model, write_pipeline, write_snapshot, write_step
from support.mount import mount
from support.polling import eventually

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="allow_other needs root")


@needs_root
def test_private_files_beside_a_shared_model_are_not_shown(tmp_path):
    model = write_model(tmp_path / "model")
    write(model / "README.md", b"words")
    write(model / "token.txt", b"secret").chmod(0o600)
    write(model / "notes/today.txt", b"secret").parent.chmod(0o700)
    write(model / "listable/today.txt", b"secret").parent.chmod(0o744)
    (model / "tokenizer.json").symlink_to(write(tmp_path / "elsewhere.json", b"{}"))
    with mount(model, options="allow_other") as m:
        assert names(m / "assets") == ["README.md", "tokenizer.json"]
        assert (m / "assets/tokenizer.json").is_symlink()
    with mount(model) as m:
        assert (m / "assets/token.txt").read_bytes() == b"secret"


@needs_root
def test_config_cannot_lead_to_a_private_file(tmp_path):
    model = write_model(tmp_path / "model")
    (model / "config.json").unlink()
    (model / "config.json").symlink_to(write_json(tmp_path / "secret.json", CONFIG))
    (tmp_path / "secret.json").chmod(0o600)
    with mount(model, options="allow_other") as m:
        assert "config.json" not in names(m) and "Llama" not in (m / "summary.txt").read_text()
        assert "private file outside" in (m / "problems.txt").read_text()
        assert (m / f"npy/{MARK}.npy").read_bytes()


@needs_root
def test_pipeline_in_the_cache_can_be_shared(tmp_path):
    snapshot = write_snapshot(tmp_path / "entry", "abc", write_pipeline(tmp_path / "new"))
    for given in tmp_path / "entry", snapshot:
        with mount(given, options="allow_other") as m:
            assert (m / f"npy/unet/{MARK}.npy").read_bytes()
            assert not (m / "assets/scheduler/scheduler_config.json").is_symlink()


def test_mounting_does_not_read_the_tokenizer(tmp_path):
    write(write_model(tmp_path) / "tokenizer.json", bytes(30 << 20))
    with mount(tmp_path) as m:
        assert (m / "summary.txt").read_bytes() and (m / "problems.txt").read_bytes() == b""
        assert (m / "assets/tokenizer.json").stat().st_size == 30 << 20
        assert m.bytes_read < 5 << 20


def test_run_is_followed_with_its_configs(tmp_path):
    write_step(tmp_path, 9)
    with mount(tmp_path, options="all") as m:
        step = write_step(tmp_path, 10)
        assert eventually(lambda: os.readlink(m / "latest") == "checkpoint-10/model.safetensors")
        assert "Llama" in (m / "latest/config.json").read_text()
        write_json(step / "new.json", {"model_type": "other"}).rename(step / "config.json")
        assert eventually(lambda: "other" in (m / "latest/config.json").read_text())
