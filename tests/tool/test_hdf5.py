"""HDF5 as h5py writes it: types, layouts, filters and damage; and the helper that lists it."""
import io
import json
import os
import random
import re
import subprocess

import h5py
import numpy as np
import pytest

from support import archives
from support.calls import can_trace
from support.findings import check, expect, having
from support.keras import exported, hdf5_of, rows_of
from support.process_facts import peak_resident_bytes
from support.programs import BUILD, smtool

MIB = 1 << 20
VALUES = np.random.default_rng(1).normal(size=(7, 10, 3)).astype("float32")


def raw(model, key, status=0):
    return smtool("cat", model, f"variables/{key}/value.raw", status=status)


def require_all_as_in_h5py(model):
    members = exported(model, "variables")
    with h5py.File(model) as file:
        assert set(members) == set(file)
        for key, dataset in file.items():
            assert members[key] == np.asarray(dataset, dataset.dtype.newbyteorder("<")).tobytes(), key


@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize("user_block", [0, 512])
def test_any_chunks_filters_and_byte_order(tmp_path, libver, user_block):
    pick = random.Random(f"{libver}{user_block}")
    with h5py.File(tmp_path / "m.h5", "w", libver=libver, userblock_size=user_block) as file:
        for number in range(80):
            shape = tuple(pick.randint(1, 9) for _ in range(pick.randint(1, 4)))
            dtype = pick.choice("<>") + pick.choice(["f2", "f4", "f8", "i1", "i2", "u4", "i8"])
            options = {} if number % 8 == 0 else {
                "chunks": tuple(pick.randint(1, size) for size in shape), "shuffle": pick.random() < .5,
                "compression": pick.choice([None, "gzip", "lzf"]), "fletcher32": pick.random() < .5,
                "maxshape": tuple(pick.choice([size, None]) for size in shape)}
            dataset = file.create_dataset(f"d{number}", shape, dtype, fillvalue=pick.choice([None, 7]),
                                          **options)
            rows = pick.choice([shape[0], shape[0], shape[0] // 2, 0])
            if rows:
                dataset[:rows] = np.arange(np.prod(shape)).reshape(shape)[:rows] % 100
    require_all_as_in_h5py(tmp_path / "m.h5")
    check(tmp_path / "m.h5", status=0)


def test_reads_that_start_and_end_inside_chunks(tmp_path):
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file.create_dataset("w", data=np.arange(3 * 701 * 997, dtype=">i4").reshape(3, 701, 997),
                            chunks=(2, 300, 33))
    require_all_as_in_h5py(tmp_path / "m.h5")


def test_types(tmp_path):
    model = tmp_path / "m.h5"
    model.write_bytes(hdf5_of({"bool": np.array([True, False]), "complex": np.array([1 + 2j], ">c8"),
                               "scalar": 2.5,
                               "empty": np.zeros((0, 3), "i4"), "fixed": np.array([b"ab", b"c"]), "text": "é",
                               "bfloat": np.frombuffer(b"\x80\x3f", "V2")}))
    with h5py.File(model, "a") as file:
        file["bfloat"].attrs["dtype"] = "bfloat16"
        layout = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        layout.set_layout(h5py.h5d.COMPACT)
        file.create_dataset("compact", data=np.array([1, 2], ">u2"), dcpl=layout)
    assert {row["path"]: (row["dtype"], row["shape"]) for row in rows_of(model, "shapes.tsv")} == {
        "bool": ("bool", "[2]"), "complex": ("complex64", "[1]"), "scalar": ("float64", "[]"),
        "empty": ("int32", "[0,3]"), "fixed": ("string", "[2]"), "text": ("string", "[]"),
        "bfloat": ("bfloat16", "[1]"), "compact": ("uint16", "[2]")}
    assert raw(model, "complex").data == np.complex64(1 + 2j).tobytes()
    assert raw(model, "compact").data == b"\1\0\2\0"
    assert raw(model, "text").data.endswith("é".encode())
    assert raw(model, "bfloat").data == b"\x80\x3f"


def test_what_cannot_be_read_spoils_nothing_else(tmp_path):
    model = archives.write(tmp_path / "m.h5", hdf5_of({"good": VALUES, "record": np.zeros(2, "i4,f4")}))
    other = archives.write(tmp_path / "other.h5", hdf5_of({"w": VALUES}))
    with h5py.File(model, "a") as file:
        file.create_dataset("scaled", data=np.arange(9), scaleoffset=0)
        file.create_dataset("outside", (4,), "u1", external=[(str(other), 0, 4)])
        file["linked"] = h5py.ExternalLink(str(other), "w")
        layout = h5py.VirtualLayout(VALUES.shape, VALUES.dtype)
        layout[...] = h5py.VirtualSource(other, "w", VALUES.shape)
        file.create_virtual_dataset("virtual", layout)
        file["alias"] = h5py.SoftLink("/good")
        file["group/circle"] = file["/"]
    problems = smtool("cat", model, "problems.txt").stdout
    for key, phrase in {"record": "type", "scaled": "h5repack", "outside": "another file",
                        "linked": "another file",
                        "virtual": "another file"}.items():
        assert phrase in raw(model, key, status=1).stderr
        assert f"tensor {key} " in problems
    assert len(rows_of(model, "shapes.tsv")) == 6
    assert raw(model, "good").data == VALUES.tobytes()


@pytest.mark.parametrize("options, code",
                         [({"fletcher32": True}, "checksum"), ({"compression": "gzip"}, "damaged")])
def test_a_damaged_chunk_is_never_served(tmp_path, options, code):
    content = io.BytesIO()
    with h5py.File(content, "w") as file:
        chunk = file.create_dataset("w", data=VALUES, chunks=(4, 10, 3), **options).id.get_chunk_info(0)
    damaged = bytearray(content.getvalue())
    damaged[chunk.byte_offset + chunk.size - 1] ^= 1
    model = archives.write(tmp_path / "m.h5", damaged)
    assert not raw(model, "w", status=1).data
    expect(check(model, status=1), "error", code, "chunk")


def test_a_cut_file_says_how_much_it_holds_and_serves_the_rest(tmp_path):
    whole = hdf5_of({"first": VALUES, "last": np.ones(5000)})
    model = archives.write(tmp_path / "m.h5", whole[:-100])
    expect(check(model, status=1), "error", "short_shard", f"holds {len(whole) - 100} of {len(whole)} bytes")
    assert raw(model, "first").data == VALUES.tobytes()
    raw(model, "last", status=1)


def test_a_save_that_stopped_halfway_is_an_error(tmp_path):
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file["dense/dense/kernel:0"] = VALUES
        file["dense"].attrs["weight_names"] = ["dense/kernel:0", "dense/bias:0"]
    expect(check(tmp_path / "m.h5", status=1), "error", "damaged", "1 of the 2 weights")


def test_an_unwritten_terabyte_is_checked_at_once(tmp_path):
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file.create_dataset("w", (1 << 38,), "f4", chunks=(1 << 20,))
        file.create_dataset("fine", (1 << 38,), "f4", chunks=(1,))[5] = 1
        file.create_dataset("sparse", (1 << 38,), "f4", chunks=(1 << 20,))[5] = 1
    refused = {finding["tensor"]: finding["message"]
               for finding in having(check(tmp_path / "m.h5", status=1), "limit")}
    assert set(refused) == {"fine", "sparse"}
    assert "4000000 chunks" in refused["fine"] and "never written" in refused["sparse"]


def with_helper(tmp_path, script):
    helper = archives.write(tmp_path / "helper", f"#!/bin/sh\n{script}\n".encode())
    helper.chmod(0o755)
    return {**os.environ, "SMFS_HDF5_HELPER": str(helper)}


@pytest.mark.parametrize("script, phrase", [
    ("exit 127", "libhdf5 are installed"),
    (r"printf '\1\0\0\0\0\0\0\0'; kill -ABRT $$", "libhdf5 crashed"),
    (r"printf '\1\0\0\0\0\0\0\0'; kill -KILL $$", "ended from outside"),
    ("yes", "bytes of names"),
])
def test_a_failing_helper_costs_one_message(tmp_path, script, phrase):
    model = archives.write(tmp_path / "m.h5", hdf5_of({"w": VALUES}))
    said = smtool("info", model, status=None, env=with_helper(tmp_path, script))
    assert said.status and phrase in said.stderr and len(said.stderr.splitlines()) == 1


def test_the_environment_does_not_steer_libhdf5(tmp_path):
    model = archives.write(tmp_path / "m.h5", hdf5_of({"w": VALUES}))
    smtool("check", model, env={**os.environ, "HDF5_DRIVER": "nonsense", "HDF5_PLUGIN_PATH": str(tmp_path)})


def test_only_the_helper_links_libhdf5():
    assert not re.search(rb"libhdf5\w*\.so", (BUILD / "smtool").read_bytes())
    assert b"libhdf5" in (BUILD / "smfs-hdf5").read_bytes()


def test_flips_and_cuts_never_crash_and_never_change_a_guarded_value(tmp_path):
    """In the latest format, checksums guard the metadata too."""
    content = io.BytesIO()
    with h5py.File(content, "w", libver="latest") as file:
        file.create_dataset("w", data=VALUES[:2], chunks=(1, 6, 3), compression="gzip", fletcher32=True)
    whole, pick = content.getvalue(), random.Random(1)
    assert raw(archives.write(tmp_path / "m.h5", whole), "w").data == VALUES[:2].tobytes()
    for at in pick.sample(range(len(whole)), 40):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1 << pick.randrange(8)])
                        + whole[at + 1:]):
            read = raw(archives.write(tmp_path / "m.h5", damaged), "w", status=None)
            assert read.stderr if read.status else read.data == VALUES[:2].tobytes(), at


@pytest.mark.skipif(not can_trace(), reason="needs strace")
def test_a_silent_helper_is_given_up(tmp_path):
    """strace makes every wait end at once."""
    model = archives.write(tmp_path / "m.h5", hdf5_of({"w": VALUES}))
    hurried = ["strace", "-o", os.devnull, "-e", "trace=/poll", "-e", "inject=/poll:retval=0"]
    environment = with_helper(tmp_path, "exec sleep 600") | {"LSAN_OPTIONS": "detect_leaks=0"}
    said = subprocess.run([*hurried, BUILD / "smtool", "info", model], capture_output=True, text=True,
                          timeout=60, env=environment)
    assert said.returncode == 2 and "has not answered for 30 seconds" in said.stderr


def test_a_dataset_of_a_later_library_is_unsupported_and_not_damaged(tmp_path):
    content = hdf5_of({"new": VALUES, "old": VALUES[0]})
    layout = b"\3\1" + content.index(VALUES.tobytes()).to_bytes(8, "little")
    model = archives.write(tmp_path / "m.h5", content.replace(layout, b"\x09" + layout[1:]))
    finding, = json.loads(smtool("check", "--json", model, status=None).data)["problems"]
    assert finding["code"] == "unsupported" and "later libhdf5" in finding["message"]
    assert raw(model, "old").data == VALUES[0].tobytes()


@pytest.mark.parametrize("padding, stored, expected", [
    (h5py.h5t.STR_SPACEPAD, b"a b  ", b"a b"), (h5py.h5t.STR_NULLTERM, b"ab\0cd", b"ab"),
    (h5py.h5t.STR_NULLPAD, b"a\0b \0", b"a\0b ")])
def test_fixed_strings_lose_their_padding(tmp_path, padding, stored, expected):
    string = h5py.h5t.C_S1.copy()
    string.set_size(len(stored))
    string.set_strpad(padding)
    with h5py.File(tmp_path / "m.h5", "w") as file:
        dataset = h5py.h5d.create(file.id, b"s", string, h5py.h5s.create_simple((1,)))
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.array([stored]), string)
    assert raw(tmp_path / "m.h5", "s").data == expected


@pytest.mark.parametrize("compression", [None, "lzf"])
def test_chunks_that_run_down_columns_are_not_all_held(tmp_path, compression):
    values = np.add.outer(np.arange(12_000, dtype="u1"), np.arange(16_001, dtype="u1") // 16)
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file.create_dataset("w", data=values, chunks=(12_000, 250), compression=compression)
    command = [BUILD / "smtool", "cat", tmp_path / "m.h5", "variables/w/value.raw"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout.read(values.nbytes - MIB) == values.tobytes()[:-MIB]
        held = peak_resident_bytes(process.pid)
        assert process.stdout.read() == values.tobytes()[-MIB:]
    assert held < values.nbytes // 2 or os.environ.get("SMFS_SANITIZER")


def test_threads_that_share_a_row_of_chunks_each_get_all_of_it(tmp_path):
    values = np.arange(1 << 22, dtype="u4").reshape(2048, 2048)
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file.create_dataset("w", data=values, chunks=(1024, 64), compression="gzip")
    smtool("cp", tmp_path / "m.h5", "variables/w/value.raw", tmp_path / "w.raw")
    assert (tmp_path / "w.raw").read_bytes() == values.tobytes()
