"""Archives that are cut, damaged, or not what they say."""
import struct
import tarfile
import zipfile

import numpy as np
import pytest

from support.archives import PACKERS, files_of, gzip_of, sparse_tar_of, tar_entry, tar_of, write, zip_of
from support.bundle import flip_byte, write_bundle
from support.findings import check, expect
from support.fixtures import FIXTURES
from support.keras import write_unzipped_keras
from support.programs import smtool
from support.tree_reading import cat, cat_array, numpy_save

FILES = files_of(FIXTURES / "many-signatures")
NOISE = np.random.default_rng(1).integers(0, 256, 200_000, np.uint8)
CENTRAL_FLAGS, CENTRAL_CRC, CENTRAL_PACKED_SIZE, CENTRAL_SIZE, CENTRAL_NAME = 8, 16, 20, 24, 46


def with_central_field(content, name, offset, field):
    at = content.rindex(name.encode()) - CENTRAL_NAME + offset
    return content[:at] + field + content[at + len(field):]


@pytest.mark.parametrize("share", [0.01, 0.3, 0.6, 0.9])
@pytest.mark.parametrize("kind", PACKERS)
def test_cut_archive_fails_the_check(tmp_path, kind, share):
    whole = PACKERS[kind](FILES | {"assets/noise": NOISE[:20000].tobytes()})
    result = smtool("check", write(tmp_path / "a", whole[:int(len(whole) * share)]), status=1)
    assert "cut short" in result.stdout + result.stderr


@pytest.mark.parametrize("kind", ["zip", "zip-stored", "tar", "tar.gz"])
def test_cut_archive_keeps_what_it_holds(tmp_path, kind):
    write_bundle(tmp_path / "m/ckpt", {"a": 7, "b": NOISE})
    index_first = dict(reversed(files_of(tmp_path / "m").items()))
    archive = write(tmp_path / "a", PACKERS[kind](index_first)[:100_000])
    assert cat_array(archive, "npy/a.npy") == 7
    assert "cut short" in cat(archive, "problems.txt")
    message = smtool("cat", archive, "npy/b.npy", status=1).stderr
    assert "holds" in message and f"of {len(index_first['ckpt.data-00000-of-00001'])} bytes" in message


@pytest.mark.parametrize("method, unit", [(zipfile.ZIP_STORED, "bytes"),
                                          (zipfile.ZIP_DEFLATED, "compressed bytes")])
def test_cut_zip_says_which_bytes_it_counts(tmp_path, method, unit):
    whole = write(tmp_path / "whole", zip_of({"w.npy": numpy_save(NOISE)}, method))
    with zipfile.ZipFile(whole) as archive:
        size = archive.getinfo("w.npy").compress_size
    cut = write(tmp_path / "a.npz", whole.read_bytes()[:size // 2])
    expect(check(cut, status=1), "error", "damaged", f"of {size} {unit} of w.npy")


@pytest.mark.parametrize("kind", ["zip", "zip-streamed", "zip64-streamed"])
def test_zip_without_its_directory_keeps_its_members(tmp_path, kind):
    whole = PACKERS[kind](FILES | {"assets/z.zip": zip_of({"x": b"y"}, streamed=True)})
    archive = write(tmp_path / "a", whole[:struct.unpack("<I", whole[-6:-2])[0] + 10])
    assert cat(archive, "variables.tsv") == cat(FIXTURES / "many-signatures", "variables.tsv")
    expect(check(archive, status=1), "error", "damaged", "cut short")


def test_gzip_without_its_trailer_is_cut(tmp_path):
    archive = write(tmp_path / "a", PACKERS["tar.gz"](FILES)[:-3])
    expect(check(archive, status=1), "error", "damaged", "cut short")


@pytest.mark.parametrize("pack", [lambda files: zip_of(files, zipfile.ZIP_STORED),
                                  lambda files: gzip_of(tar_of(files), level=0)], ids=["zip", "tar.gz"])
@pytest.mark.parametrize("member, phrase, path", [
    ("assets/vocab.txt", FILES["assets/vocab.txt"], "assets/vocab.txt"),
    ("saved_model.pb", b"serving_default", "graph/ops.tsv"),
    ("w.npy", NOISE[:16].tobytes(), "npy/array.npy")], ids=["asset", "graph", "array"])
def test_flipped_byte_is_never_served(tmp_path, pack, member, phrase, path):
    files = {member: numpy_save(NOISE), "README": b""} if member == "w.npy" else FILES
    content = pack(files)
    archive = write(tmp_path / "a", content)
    flip_byte(archive, content.index(phrase) + 1)
    expect(check(archive, status=1), "error", "checksum", "checksum")
    result = smtool("cat", archive, path, status=None)
    assert result.status != 0 and "checksum" in result.stderr
    smtool("cat", "-o", "noverify", archive, path)


def zip_with_wrong_crc(path, files, name):
    return write(path, with_central_field(zip_of(files), name, CENTRAL_CRC, b"oops"))


@pytest.mark.parametrize("name", ["assets/words.txt", "metadata.json", "config.json", "model.weights.h5"])
def test_every_file_of_an_unzipped_keras_model_is_verified(tmp_path, name):
    files = files_of(write_unzipped_keras(tmp_path / "m"), "m/")
    expect(check(zip_with_wrong_crc(tmp_path / "a.zip", files, f"m/{name}"), status=1), "error", "checksum",
           name)


@pytest.mark.parametrize("kind", ["zip", "tar", "tar.gz"])
def test_archive_within_a_zip_is_verified(tmp_path, kind):
    archive = zip_with_wrong_crc(tmp_path / "a.zip", {"inner": PACKERS[kind](FILES)}, "inner")
    expect(check(archive, status=1), "error", "checksum", "a.zip/inner")


def test_layers_are_not_taken_from_metadata_that_fails_its_checksum(tmp_path):
    archive = zip_with_wrong_crc(tmp_path / "a.zip", files_of(FIXTURES / "keras2-saved-model"),
                                 "keras_metadata.pb")
    expect(check(archive, status=0), "warning", "checksum", "keras_metadata.pb")
    assert smtool("cat", archive, "layers.tsv", status=None).status != 0


def test_state_file_that_fails_its_checksum_is_told(tmp_path):
    archive = zip_with_wrong_crc(tmp_path / "a.zip", files_of(FIXTURES / "training-run", "run/"),
                                 "run/checkpoint")
    expect(check(archive / "run", status=0), "warning", "state_file", "checksum")


@pytest.mark.parametrize("fixture", ["tflite/int8.tflite", "conversions/cnn.keras", "onnx/float32.onnx"])
def test_cut_member_is_not_reported_again_for_its_checksum(tmp_path, fixture):
    whole = zip_of({"model": (FIXTURES / fixture).read_bytes()}, zipfile.ZIP_STORED)
    lines = smtool("check", write(tmp_path / "a.zip", whole[:-200]), status=1).stdout.splitlines()
    assert len(set(lines)) == len(lines)


def test_cut_is_told_when_it_leaves_several_models(tmp_path):
    whole = tar_of({"a.npy": numpy_save(NOISE[:9]), "b.npy": numpy_save(NOISE[:9]), "last": bytes(9000)})
    message = smtool("info", write(tmp_path / "a.tar", whole[:5000]), status=2).stderr
    assert "cut short" in message and "name one of them" in message


def test_last_part_of_a_split_zip(tmp_path):
    whole = zip_of({"noise": NOISE.tobytes()} | FILES)
    start, = struct.unpack("<I", whole[-6:-2])
    last = whole[1000:-18] + struct.pack("<HH", 1, 1) + whole[-14:-6] + struct.pack("<IH", start - 1000, 0)
    assert "split zip" in smtool("info", write(tmp_path / "a.zip", last), status=2).stderr


def test_wrong_tar_header_is_told(tmp_path):
    content = tar_of(FILES | {"assets/z": b"z"})
    at = content.index(b"assets/z")
    for damage in (b"b", bytes(512)):
        archive = write(tmp_path / "a", content[:at] + damage + content[at + len(damage):])
        expect(check(archive, status=1), "error", "damaged", f"header at byte {at}")


@pytest.mark.parametrize("offset, field, phrase", [
    (CENTRAL_FLAGS, struct.pack("<HH", 1, 8), "encrypted"),
    (CENTRAL_FLAGS, struct.pack("<HH", 0, 14), "LZMA"),
    (CENTRAL_PACKED_SIZE, struct.pack("<I", 500), "overlaps"),
    (CENTRAL_SIZE, struct.pack("<I", 1 << 31), "size that it states"),
    (CENTRAL_SIZE, struct.pack("<I", 200), "holds 100 of 200 bytes"),
    (CENTRAL_SIZE, struct.pack("<I", 50), "checksum"),
], ids=["encrypted", "method", "overlap", "huge", "longer", "shorter"])
def test_bad_member_spoils_no_other(tmp_path, offset, field, phrase):
    content = zip_of({"assets/bad": bytes(100)} | FILES)
    archive = write(tmp_path / "a.zip", with_central_field(content, "assets/bad", offset, field))
    message = smtool("cat", archive, "assets/bad", status=1).stderr
    assert "a.zip/assets/bad" in message and phrase in message
    assert cat(archive, "assets/vocab.txt") == FILES["assets/vocab.txt"].decode()


def test_expansion_past_the_limit_is_refused_by_the_header(tmp_path):
    entry = tar_entry("huge", tarfile.REGTYPE)
    entry.size = 1 << 40
    archive = write(tmp_path / "a.tgz", gzip_of(entry.tobuf(tarfile.GNU_FORMAT) + bytes(20 << 20)))
    assert "more than 16 GiB" in smtool("info", archive, status=2).stderr


@pytest.mark.parametrize("extents, size, phrase", [
    ("0,4,2,4", 99, "tar header"), ("0,4,98,4", 99, "tar header"), ("0,4", 99, "tar header"),
    ("0,8", 1 << 40, "more than 16 GiB")], ids=["overlap", "outside", "too-few", "huge"])
def test_wrong_map_of_a_sparse_member(tmp_path, extents, size, phrase):
    archive = write(tmp_path / "a.tar", sparse_tar_of("w.npy", bytes(8), extents, size))
    assert phrase in smtool("info", archive, status=2).stderr


def test_nesting_past_the_limit(tmp_path):
    content = zip_of(FILES)
    for _ in range(3):
        content = zip_of({"inner.zip": content})
    smtool("info", write(tmp_path / "a.zip", content))
    deeper = write(tmp_path / "b.zip", zip_of({"inner.zip": content}))
    assert "LIMITS" in smtool("info", deeper, status=2).stderr


def test_run_that_is_cut_before_its_first_model_is_not_empty(tmp_path):
    archive = write(tmp_path / "a.tar", tar_of({"log": bytes(9000)} | FILES)[:5000])
    assert "holds 4488 of 9000 bytes" in smtool("ls", "-o", "all", archive, status=2).stderr
