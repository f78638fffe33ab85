"""What is no model is refused by name, with the next step."""
import bz2
import lzma
import os
import pickle
import random
import shutil
import zlib

import pytest

from support import wire
from support.archives import gzip_of, tar_of, write, zip_of
from support.bundle import write_bundle
from support.fixtures import FIXTURES, copy_fixture
from support.programs import smtool
from support.tfrecord import tfrecord


UNREAD = {
    "bzip2": (bz2.compress(b"x"), "bzip2", "decompress it"),
    "xz": (lzma.compress(b"x"), "with xz", "decompress it"),
    "zstd": (b"\x28\xb5\x2f\xfd" + bytes(20), "zstd", "decompress it"),
    "lz4": (b"\x04\x22\x4d\x18" + bytes(20), "LZ4", "lz4 -d)"),
    "joblib": (zlib.compress(pickle.dumps([1]), 3), "joblib", "what wrote it"),
    "ncnn-weights": (b"\x47\x6b\x30\x01" + bytes(range(100)), "ncnn", "converted from"),
    "cpio": (b"070701" + b"0" * 104, "cpio", "unpack"),
    "ncnn": (b"7767517\n3 3\nInput data 0 1 data\n", "ncnn", "converted from"),
    "xgboost": (b'{"learner":{"attributes":{}}}', "XGBoost", "what wrote it"),
    "lightgbm": (b"tree\nversion=v4\nnum_class=1\n", "LightGBM", "what wrote it"),
    "dvc": (b"outs:\n- md5: 00\n  path: model.bin\n", "DVC pointer", "dvc pull"),
    "core-ml": (b"\x08\x04\x12\x09\x0a\x07\x0a\x05image\xa2\x1f\0", "Core ML", "converted from"),
    "flax": (b"\x81\xa6params\x80", "Flax", "safetensors"),
    "pickle": (pickle.dumps({"a": [1]}, 4), "pickle", "what wrote it"),
    "html": (b"<!DOCTYPE html>\n<html></html>\n", "HTML", "download"),
    "padded-html": (b"\n\n\n\n\n\n<!DOCTYPE html>\n<html>" + b"<p>text</p>\n" * 100, "HTML", "download"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer",
            "git lfs pull"),
    "empty": (b"", "empty file", "copy it again"),
    "zeros": (bytes(4096), "zeros", "copy it again"),
    "json": (b'{"hidden_size": 8}', "JSON", "weights"),
    "tfrecord": (tfrecord([b"event"]), "TFRecord", "open the model"),
}

MISPLACED = {
    "tar archive": tar_of({"x": b""}),
    "gzip": gzip_of(b"x"),
    "zip archive": zip_of({"x": b""}),
    "HDF5": b"\x89HDF\r\n\x1a\n" + bytes(100),
    "TFLite": b"\x1c\0\0\0TFL3" + bytes(100),
    "ONNX": b"\x08\x07\x12\x07pytorch\x3a\x00",
}


def refusal(model):
    """The message, less the folder, whose name could hold any word."""
    result = smtool("info", model, status=2)
    assert result.stdout == ""
    assert result.stderr.startswith("smtool: ") and result.stderr.count("\n") == 1
    return result.stderr.replace(os.path.dirname(model), "")


@pytest.mark.parametrize("name, given", [("model.bin", "m/model.bin"), ("saved_model.pb", "m"),
                                         ("model.pb", "m"), ("ckpt.index", "m/ckpt")])
@pytest.mark.parametrize("kind", UNREAD)
def test_foreign_file(tmp_path, kind, name, given):
    content, *phrases = UNREAD[kind]
    (tmp_path / "m").mkdir()
    (tmp_path / "m" / name).write_bytes(content)
    message = refusal(tmp_path / given)
    for phrase in (name, *phrases):
        assert phrase in message


@pytest.mark.parametrize("name, given", [("saved_model.pb", "m"), ("ckpt.index", "m/ckpt")])
@pytest.mark.parametrize("kind", MISPLACED)
def test_other_model_in_place_of_a_part(tmp_path, kind, name, given):
    write(tmp_path / "m" / name, MISPLACED[kind])
    message = refusal(tmp_path / given)
    assert name in message and kind in message and "by itself" in message


def test_unknown_content(tmp_path):
    message = refusal(write(tmp_path / "x", random.Random(1).randbytes(1000)))
    assert "unknown" in message and "file(1)" in message


@pytest.mark.parametrize("first", [b"<", b"{"])
def test_raw_weights_are_not_taken_for_text(tmp_path, first):
    assert "unknown" in refusal(write(tmp_path / "x", first + random.Random(1).randbytes(1000)))


def test_emptied_manifest_is_named_and_not_its_shard(tmp_path):
    model = shutil.copytree(FIXTURES / "tfjs/layers", tmp_path / "m")
    (model / "model.json").write_bytes(b"")
    assert "model.json is an empty file" in refusal(model)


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


@pytest.mark.parametrize("files, phrase", [
    ({"net.caffemodel": wire.delimited(1, "New") + wire.delimited(100, wire.delimited(1, "conv1"))}, "Caffe"),
    ({"net.caffemodel": wire.delimited(1, "Old") + wire.delimited(2, wire.delimited(4, "conv1"))}, "Caffe"),
    ({"net.prototxt": b'name: "LeNet"\nlayer {\n  name: "data"\n  top: "data"\n}\n'}, "Caffe"),
    ({"net.bin": bytes(4) + bytes(range(200, 250)), "net.param": b"7767517\n3 3\n"}, "ncnn"),
])
def test_a_sound_model_of_another_format_is_not_called_damaged(tmp_path, files, phrase):
    given, *_ = (write(tmp_path / name, content) for name, content in files.items())
    message = refusal(given)
    assert phrase in message and "damaged" not in message
