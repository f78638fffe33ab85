"""What is no model is refused by name, with the next step."""
import gzip
import io
import os
import random
import shutil
import tarfile
import zipfile

import pytest

from support.bundle import write_bundle
from support.fixtures import FIXTURES, copy_fixture
from support.programs import smtool
from support.tfrecord import tfrecord


def tar_archive():
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.add(FIXTURES / "no-variables", "model")
    return file.getvalue()


def zip_archive():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("config.json", "{}")
    return file.getvalue()


FOREIGN = {
    "tar": (tar_archive(), "tar archive", "unpack"),
    "gzip": (gzip.compress(tar_archive()), "gzip", "unpack"),
    "zip": (zip_archive(), "zip archive", ".keras"),
    "hdf5": (b"\x89HDF\r\n\x1a\n" + bytes(100), "HDF5", "export"),
    "tflite": (b"\x1c\0\0\0TFL3" + bytes(100), "TFLite", "SavedModel"),
    "html": (b"<!DOCTYPE html>\n<html></html>\n", "HTML", "download"),
    "padded-html": (b"\n\n\n\n\n\n<!DOCTYPE html>\n<html>" + b"<p>text</p>\n" * 100, "HTML", "download"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer",
            "git lfs pull"),
    "empty": (b"", "empty file", "copy it again"),
    "zeros": (bytes(4096), "zeros", "copy it again"),
    "onnx": (b"\x08\x07\x12\x07pytorch\x3a\x00", "ONNX", "Netron"),
    "json": (b'{"format": "graph-model"}', "JSON", "SavedModel"),
    "tfrecord": (tfrecord([b"event"]), "TFRecord", "open the model"),
    "noise": (random.Random(1).randbytes(1000), "unknown", "file(1)"),
}


def refusal(model):
    """The message, less the folder, whose name could hold any word."""
    result = smtool("info", model, status=2)
    assert result.stdout == ""
    assert result.stderr.startswith("smtool: ") and result.stderr.count("\n") == 1
    return result.stderr.replace(os.path.dirname(model), "")


@pytest.mark.parametrize("name, given", [("model.bin", "m/model.bin"), ("saved_model.pb", "m"),
                                         ("model.pb", "m"), ("ckpt.index", "m/ckpt")])
@pytest.mark.parametrize("kind", [kind for kind in FOREIGN if kind != "noise"])
def test_foreign_file(tmp_path, kind, name, given):
    content, *phrases = FOREIGN[kind]
    (tmp_path / "m").mkdir()
    (tmp_path / "m" / name).write_bytes(content)
    message = refusal(tmp_path / given)
    for phrase in (name, *phrases):
        assert phrase in message


def test_unknown_content(tmp_path):
    content, *phrases = FOREIGN["noise"]
    (tmp_path / "x").write_bytes(content)
    assert all(phrase in refusal(tmp_path / "x") for phrase in phrases)


def test_missing_path_suggests_its_neighbours():
    message = refusal(FIXTURES / "training-run/ckpt-11")
    assert "ckpt-11" in message and "ckpt-10" in message


def test_url():
    assert "URL" in refusal("gs://bucket/model")


def test_empty_folder(tmp_path):
    assert "holds no SavedModel" in refusal(tmp_path)


def test_fifo_and_dangling_link(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "link").symlink_to("nowhere")
    assert "/fifo" in refusal(tmp_path / "fifo")
    assert "/link" in refusal(tmp_path / "link")


@pytest.mark.parametrize("tail", ["", "/ckpt", "/ckpt.index", "/ckpt.data-00000-of-00001"])
def test_shard_without_its_index(tmp_path, tail):
    model = copy_fixture("twin-tf2", tmp_path)
    (model / "ckpt.index").unlink()
    assert "ckpt.index is missing" in refusal(f"{model}{tail}")


def test_truncated_index(tmp_path):
    model = copy_fixture("twin-tf2", tmp_path)
    os.truncate(model / "ckpt.index", 100)
    message = refusal(model)
    assert "ckpt.index" in message and "again" in message


def test_several_graphs_are_listed(tmp_path):
    for name in ("first.pb", "second.pb"):
        shutil.copy(FIXTURES / "frozen/model.pb", tmp_path / name)
    assert "first.pb, second.pb" in refusal(tmp_path)


def test_checkpoints_without_steps_are_listed(tmp_path):
    for name in ("best", "last"):
        write_bundle(tmp_path / name, {"w": 1})
    assert "best, last" in refusal(tmp_path)


def test_folder_of_models_lists_them(tmp_path):
    for name in ("no-variables", "twin-tf2"):
        copy_fixture(name, tmp_path)
    message = refusal(tmp_path)
    assert "no-variables" in message and "twin-tf2" in message and "-o all" in message


def test_companion_file_points_to_its_saved_model():
    path = FIXTURES / "keras2-saved-model/keras_metadata.pb"
    assert f"open {path.parent}" in smtool("info", path, status=2).stderr
