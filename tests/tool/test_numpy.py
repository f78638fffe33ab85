"""npy and npz, as NumPy writes them and as it once did."""
import pickle
import re
import zipfile

import numpy as np
import pytest

from support.arrays import raw, require_arrays, rows, write_npy
from support.findings import check, codes, expect
from support.programs import smtool

VALUES = np.random.default_rng(1).uniform(0, 100, (3, 4, 5))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_numbers_in_each_order(tmp_path, save):
    arrays = {f"{code}/{name}": np.array(VALUES, byte_order + code, order=order)
              for code in "b1 i1 u2 i4 u8 f2 f4 f8 c8 c16".split()
              for name, byte_order, order in [("plain", "<", "C"), ("turned", ">", "F")]}
    arrays |= {"scalar": np.array(1.5), "empty": np.zeros((0, 3), order="F"), "é": np.ones(1)}
    save(tmp_path / "m.npz", **arrays)
    require_arrays(tmp_path / "m.npz", arrays)
    assert "verified" in smtool("check", tmp_path / "m.npz").stdout


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_lone_array_of_each_version(tmp_path, version):
    with open(tmp_path / "m", "wb") as file:
        np.lib.format.write_array(file, VALUES, (version, 0))
    require_arrays(tmp_path / "m", {"array": VALUES})


@pytest.mark.parametrize("header", ["{'descr': '<i2', 'fortran_order': False, 'shape': (2L, 1L), }  \n",
                                    '{"shape":(2,1),u"fortran_order":False,"descr":"=i2"}'])
def test_headers_of_python_2_and_of_other_writers(tmp_path, header):
    require_arrays(write_npy(tmp_path / "m", header, b"\1\0\2\0"), {"array": np.int16([[1], [2]])})


@pytest.mark.parametrize("dtype, order", [("<U4", "C"), (">U4", "F"), ("S8", "F")])
def test_text_becomes_utf8(tmp_path, dtype, order):
    words = np.array([["a", "é𝄞"], ["", "long"]])
    encoded = np.char.encode(words, "utf-8")
    np.save(tmp_path / "m.npy", np.array(encoded if dtype == "S8" else words, dtype, order=order))
    smtool("cp", tmp_path / "m.npy", "npy", tmp_path)
    assert np.load(tmp_path / "npy/array.npy").tolist() == encoded.tolist()


def test_bfloat16_as_ml_dtypes_writes_it(tmp_path):
    model = write_npy(tmp_path / "m", "{'descr': '<V2', 'fortran_order': False, 'shape': (1,)}", b"\xc0\x3f")
    assert (rows(model)["array"]["dtype"], raw(model, "array")) == ("bfloat16", b"\xc0\x3f")


@pytest.mark.parametrize("odd, words", [
    (np.array({}), "pickle"), (np.zeros(2, "i4,f4"), "records"), (np.zeros(1, "M8[s]"), "dates"),
    (np.zeros(1, "V2"), "not recorded")])
def test_an_array_that_cannot_be_read_spoils_no_other(tmp_path, odd, words):
    np.savez(tmp_path / "m.npz", odd=odd, w=VALUES)
    findings = check(tmp_path / "m.npz", status=1)
    assert expect(findings, "error", "unsupported", words)["tensor"] == "odd"
    assert ("python_code" in codes(findings)) == (words == "pickle")
    assert raw(tmp_path / "m.npz", "w") == VALUES.tobytes()


def test_what_lies_beside_the_arrays_is_passed_over(tmp_path):
    np.savez(tmp_path / "m.npz", w=VALUES)
    with zipfile.ZipFile(tmp_path / "m.npz", "a") as archive:
        archive.writestr("__MACOSX/._w.npy", b"\0")
        archive.writestr("config.json", b"{}")
    require_arrays(tmp_path / "m.npz", {"w": VALUES})


@pytest.mark.parametrize("header, version, words", [
    ("{'descr': '<f4', 'shape': (1,)}", 1, "does not give a type, an order and a shape"),
    ("{'descr': '<f4', 'fortran_order': False, 'shape': (-1,)}", 1, "does not give"),
    ("{'descr': '<f4', 'fortran_order': True, 'shape': (9, 9)}", 1, "holds 66 of 390 bytes"),
    ("{}", 4, "version 4")])
def test_a_bad_header(tmp_path, header, version, words):
    assert words in smtool("check", write_npy(tmp_path / "m", header, version=version), status=1).stdout


def test_several_saves_to_one_file_are_noticed(tmp_path):
    with open(tmp_path / "m", "wb") as file:
        np.save(file, VALUES)
        np.save(file, VALUES)
    assert codes(check(tmp_path / "m", status=0)) == {"trailing_bytes"}


@pytest.mark.parametrize("order", "CF")
def test_a_changed_value_fails_only_its_array(tmp_path, order):
    model = tmp_path / "m.npz"
    np.savez(model, long=np.ones((300, 300), order=order), w=VALUES)
    content = bytearray(model.read_bytes())
    content[400_000] ^= 1
    model.write_bytes(content)
    assert expect(check(model, status=1), "error", "checksum")["tensor"] == "long"
    smtool("cp", model, "npy", tmp_path, status=1)
    assert [path.name for path in (tmp_path / "npy").iterdir()] == ["w.npy"]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_cut_npz_keeps_the_arrays_before_the_cut(tmp_path, save):
    model = tmp_path / "m.npz"
    save(model, w=VALUES, long=np.random.default_rng(1).random(10_000))
    model.write_bytes(model.read_bytes()[:20_000])
    assert re.search(r"holds \d+ of \d+ bytes", smtool("check", model, status=1).stdout)
    assert set(rows(model)) == {"w", "long"} and raw(model, "w") == VALUES.tobytes()


@pytest.mark.parametrize("protocol", [2, 3, 4])
def test_arrays_in_a_pickled_dict_are_tensors(tmp_path, protocol):
    value = {"conv": {"weights": VALUES, "biases": VALUES[0, 0]}, "fc": [VALUES.T], "name": "net"}
    model = write_npy(tmp_path / "m.npy", "{'descr': '|O', 'fortran_order': False, 'shape': ()}",
                      pickle.dumps(np.array(value), protocol))
    require_arrays(model, {"conv/weights": VALUES, "conv/biases": VALUES[0, 0], "fc/0": VALUES.T})
    expect(check(model, status=0), "note", "python_code", "allow_pickle")


def test_so_are_those_of_a_ragged_list_in_an_npz(tmp_path):
    np.savez(tmp_path / "m.npz", params=np.array([VALUES, VALUES[0, 0]], object), plain=VALUES)
    require_arrays(tmp_path / "m.npz", {"params/0": VALUES, "params/1": VALUES[0, 0], "plain": VALUES})
