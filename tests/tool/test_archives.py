"""A zip, tar or tar.gz is a folder."""
import io
import os
import subprocess
import tarfile
import warnings
import zipfile

import numpy as np
import pytest

from support.archives import PACKERS, files_of, gzip_of, tar_entry, tar_of, write, zip_of
from support.findings import check, codes, expect
from support.fixtures import FIXTURES, copy_fixture
from support.programs import smtool
from support.tree_reading import cat, cat_array, ls, numpy_save, summary

MODEL = FIXTURES / "many-signatures"
FILES = files_of(MODEL)
VOCABULARY = FILES["assets/vocab.txt"].decode()


def assert_is_model(path, model=MODEL):
    assert ls(path, "signatures") == ls(model, "signatures")
    for name in ("export/variables.safetensors", "graph/ops.tsv", "problems.txt"):
        assert smtool("cat", path, name).data == smtool("cat", model, name).data


def npz_of(value):
    return zip_of({"w.npy": numpy_save(np.array(value))})


@pytest.mark.parametrize("below", ["", "./", "/opt/ml/", f"{'a' * 70}/{'é' * 30}/1/"],
                         ids=["flat", "dot", "absolute", "long"])
@pytest.mark.parametrize("kind", PACKERS)
def test_saved_model(tmp_path, kind, below):
    archive = write(tmp_path / "model", PACKERS[kind](files_of(MODEL, below)))
    assert_is_model(archive)
    assert cat(archive, "assets/vocab.txt") == VOCABULARY
    assert codes(check(archive, status=0)) == codes(check(MODEL, status=0))


@pytest.mark.parametrize("tail, step", [("/run", 10), ("/run/", 10), ("/run/checkpoint", 10),
                                        ("/run/ckpt-9", 9), ("//run/./../run/ckpt-8.index", 8)])
@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
def test_path_goes_on_inside(tmp_path, kind, tail, step):
    run = FIXTURES / "training-run"
    write(tmp_path / "a", PACKERS[kind](files_of(run, "run/")))
    assert smtool("cat", f"a{tail}", "variables.tsv", cwd=tmp_path).stdout == (
        cat(run / f"ckpt-{step}", "variables.tsv"))


@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_models_of_one_size_are_told_apart(tmp_path, kind):
    archive = write(tmp_path / "a", PACKERS[kind]({"a/w.npz": npz_of(1), "b/w.npz": npz_of(2)}))
    message = smtool("info", archive, status=2).stderr
    assert "a/w.npz" in message and "b/w.npz" in message


def test_wrong_path_inside_suggests_the_right_ones(tmp_path):
    archive = write(tmp_path / "a.zip", zip_of(files_of(FIXTURES / "training-run")))
    assert "a.zip/ckpt-10" in smtool("info", archive / "ckpt-11", status=2).stderr


def test_path_cannot_leave_the_archive(tmp_path):
    archive = write(tmp_path / "a.zip", zip_of({"README": b""}))
    copy_fixture("frozen", tmp_path)
    smtool("info", f"{archive}/../frozen", status=2)


def test_run_in_an_archive(tmp_path):
    archive = write(tmp_path / "run.tgz", PACKERS["tar.gz"](files_of(FIXTURES / "training-run")))
    assert ls(archive, "", "-o", "all") == ls(FIXTURES / "training-run", "", "-o", "all")
    assert cat(archive, "latest/variables.tsv", "-o", "all") == cat(archive, "variables.tsv")


def test_serving_base_in_an_archive(tmp_path):
    archive = write(tmp_path / "base.tar", tar_of(files_of(MODEL, "1/") | files_of(MODEL, "v2/")))
    assert "ignored_version" in codes(check("--serving", archive, status=0))


def test_archives_nest(tmp_path):
    archive = write(tmp_path / "a.tgz", PACKERS["tar.gz"]({"x/b.zip": zip_of({"c.tar": tar_of(FILES)})}))
    for tail in ("", "/x/b.zip", "/x/b.zip/c.tar/saved_model.pb"):
        assert_is_model(f"{archive}{tail}")


def test_model_that_is_a_zip_in_an_archive(tmp_path):
    archive = write(tmp_path / "a.tgz", PACKERS["tar.gz"]({"x/weights.npz": npz_of(7)}))
    assert (summary(archive)["format"], cat_array(archive, "npy/w.npy")) == ("numpy", 7)


def test_one_gzipped_file(tmp_path):
    frozen = FIXTURES / "frozen/model.pb"
    archive = write(tmp_path / "model.pb.gz", gzip_of(frozen.read_bytes()))
    assert cat(archive, "variables.tsv") == cat(archive / "model.pb", "variables.tsv") == (
        cat(frozen, "variables.tsv"))


def test_what_the_finder_adds_is_ignored(tmp_path):
    litter = files_of(FIXTURES / "frozen", "__MACOSX/") | {"m/assets/._vocab.txt": b"x", "._m": npz_of(1)}
    archive = write(tmp_path / "a.zip", zip_of(files_of(MODEL, "m/") | litter))
    assert ls(archive, "assets") == ls(MODEL, "assets")


def test_tar_from_macos(tmp_path):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w", format=tarfile.PAX_FORMAT, pax_headers={"comment": "x"}) as tar:
        for name, content in (FILES | {"assets/._vocab.txt": b"\0\5\x16\7", "._.": b"x"}).items():
            entry = tarfile.TarInfo(f"./{name}")
            entry.size, entry.pax_headers = len(content), {"SCHILY.xattr.com.apple.provenance": "\1\0\n=9"}
            tar.addfile(entry, io.BytesIO(content))
    archive = write(tmp_path / "a.tar", file.getvalue())
    assert_is_model(archive)
    assert ls(archive, "assets") == ls(MODEL, "assets")


def test_zip_from_windows(tmp_path):
    files = {name.replace("/", "\\"): content for name, content in files_of(MODEL, "m/").items()}
    assert_is_model(write(tmp_path / "a.zip", zip_of({"m\\": b""} | files)))


def test_the_last_of_one_name_counts(tmp_path):
    file = io.BytesIO(zip_of(FILES))
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(file, "a") as archive:
        archive.writestr("assets/vocab.txt", "later")
    assert cat(write(tmp_path / "a.zip", file.getvalue()), "assets/vocab.txt") == "later"
    respelt = tar_of(FILES | {"./assets/vocab.txt": b"later"})
    assert cat(write(tmp_path / "a.tar", respelt), "assets/vocab.txt") == "later"
    assert ls(tmp_path / "a.tar", "assets") == ls(MODEL, "assets")


def test_zip64_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    content = zip_of(FILES, zip64=True)
    assert b"PK\6\6" in content
    assert_is_model(write(tmp_path / "a.zip", content))


def test_links_within_a_tar(tmp_path):
    files = files_of(MODEL, "blobs/")
    links = [tar_entry("m/saved_model.pb", tarfile.LNKTYPE, "blobs/saved_model.pb"),
             tar_entry("m/variables", tarfile.SYMTYPE, "../blobs/variables"),
             tar_entry("m/assets", tarfile.SYMTYPE, f"{'./' * 60}../blobs/assets"),
             tar_entry("blobs/saved_model.pb", tarfile.LNKTYPE, "blobs/saved_model.pb")]
    archive = write(tmp_path / "a.tar", tar_of(files, *links))
    assert_is_model(archive / "m")
    assert cat(archive / "m", "assets/vocab.txt") == VOCABULARY


def test_link_within_a_zip(tmp_path):
    file = io.BytesIO(zip_of(FILES))
    link = zipfile.ZipInfo("assets/other.txt")
    link.create_system, link.external_attr = 3, 0o120777 << 16
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(link, "vocab.txt")
    assert cat(write(tmp_path / "a.zip", file.getvalue()), "assets/other.txt") == VOCABULARY


@pytest.mark.parametrize("target", ["../../notes", "{}/notes", "loop"])
def test_link_that_leaves_the_archive_is_not_followed(tmp_path, target):
    (tmp_path / "notes").write_text("outside")
    link = tar_entry("assets/loop", tarfile.SYMTYPE, target.format(tmp_path))
    archive = write(tmp_path / "a.tar", tar_of(FILES, link))
    result = smtool("cat", archive, "assets/loop", status=1)
    assert result.stdout == "" and "not in the archive" in result.stderr
    assert cat(archive, "assets/vocab.txt") == VOCABULARY


@pytest.mark.parametrize("name", ["../beside", "assets/../../beside", "assets/" + "n" * 256],
                         ids=["up", "down-and-up", "too-long"])
@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_name_that_leaves_the_archive_is_ignored_and_told(tmp_path, kind, name):
    archive = write(tmp_path / "a", PACKERS[kind](FILES | {name: b"x"}))
    expect(check(archive, status=0), "warning", "stray_name", name[:100], "ignored")
    assert ls(archive, "assets") == ls(MODEL, "assets")


def test_special_files_in_a_tar_are_passed_over(tmp_path):
    special = [tar_entry("assets/pipe", tarfile.FIFOTYPE), tar_entry("null", tarfile.CHRTYPE)]
    archive = write(tmp_path / "a.tar", tar_of(FILES, *special))
    assert ls(archive, "assets") == ls(MODEL, "assets")
    assert "not a regular file" in smtool("info", archive / "null", status=2).stderr


@pytest.mark.parametrize("islands", [0, 3, 90])
@pytest.mark.parametrize("flags", ["--format=gnu", "--format=gnu --gzip", "--format=posix",
                                   "--format=posix --sparse-version=0.0",
                                   "--format=posix --sparse-version=0.1"])
def test_sparse_member(tmp_path, flags, islands):
    model = copy_fixture(MODEL.name, tmp_path)
    name = "assets/" + "h" * 120
    with (model / name).open("wb") as file:
        file.truncate((islands + 9) << 14)
        for island in range(islands):
            os.pwrite(file.fileno(), b"%d" % island, (island << 14) + 700)
    subprocess.run(["tar", *flags.split(), "--sort=name", "-cSf", "../a.tar", "."], cwd=model, check=True)
    assert smtool("cat", tmp_path / "a.tar", name).data == (model / name).read_bytes()
    assert cat(tmp_path / "a.tar", "assets/vocab.txt") == VOCABULARY


def test_v7_tar(tmp_path):
    subprocess.run(["tar", "--format=v7", "-cf", tmp_path / "a", "-C", MODEL, "."], check=True)
    assert_is_model(tmp_path / "a")


def test_cp_spares_the_archive(tmp_path):
    archive = write(tmp_path / "a.tar", tar_of(FILES))
    smtool("cp", archive, "summary.txt", archive, status=2)
    assert archive.read_bytes() == tar_of(FILES)


def test_serving_base_that_is_wrapped_in_a_folder_is_pointed_out(tmp_path):
    archive = write(tmp_path / "a.tar", tar_of(files_of(MODEL, "export/base/1/")))
    assert "a.tar/export/base has; give that" in smtool("check", "--serving", archive, status=1).stdout


@pytest.mark.parametrize("padding", [1, 2, 63])
def test_a_zip_after_padding_is_an_archive(tmp_path, padding):
    with (tmp_path / "m.task").open("wb") as file:
        file.write(bytes(padding))
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("model.npz", npz_of(7))
    assert cat_array(tmp_path / "m.task", "npy/w.npy") == 7
