"""What smtool says of a shard or other part that cannot be read, in each format that has parts."""
import json
import os
import shutil

import pytest

from support import onnx
from support.archives import write
from support.fixtures import FIXTURES
from support.programs import smtool

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 8\n"
PART = "part.safetensors"
INDEXES = {
    "model.onnx": onnx.model(onnx.header(name, "float32", [1]) + onnx.external(location=PART)
                             for name in "ab"),
    "manifest.json": json.dumps(
        [{"paths": [PART],
          "weights": [{"name": name, "shape": [1], "dtype": "float32"} for name in "ab"]}]).encode(),
    "model.safetensors.index.json": json.dumps({"weight_map": {"a": PART, "b": PART}}).encode(),
}


@pytest.mark.parametrize("index", INDEXES)
def test_pointer_is_named_once(tmp_path, index):
    write(tmp_path / PART, POINTER)
    report = smtool("check", write(tmp_path / index, INDEXES[index]), status=1).stdout
    assert report.count(f"{PART} is a Git LFS pointer") == 1


@pytest.mark.parametrize("index", INDEXES)
def test_no_line_is_repeated(tmp_path, index):
    os.mkfifo(tmp_path / PART)
    lines = smtool("check", write(tmp_path / index, INDEXES[index]), status=1).stdout.splitlines()
    assert "not a regular file" in lines[0] and len(set(lines)) == len(lines)


def test_pointer_beside_the_only_model_may_be_the_one_that_was_meant(tmp_path):
    shutil.copy(FIXTURES / "tflite/int8.tflite", tmp_path)
    assert smtool("check", tmp_path).stderr == ""
    write(tmp_path / "model.safetensors", POINTER)
    message = smtool("check", tmp_path, status=2).stderr
    assert "model.safetensors is a Git LFS pointer" in message and "int8.tflite, name it" in message
