"""Each limit is refused with a message, and small files that declare much cost little.

smtool runs in 2 GB of address space, except under a sanitizer, which maps terabytes for itself.
"""
import json
import os
import re
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support import graph, oversized, wire
from support.bundle import Bundle, Entry, write_bundle
from support.crc32c import crc32c_of_zeros
from support.programs import BUILD, cap_memory, capped
from support.saved_model import meta_graph, saver_def, write_saved_model
from support.tensor import Sparse, tensor

KIB, MIB, GIB, TIB, PIB = (1 << 10 * power for power in range(1, 6))

# What is counted, its limit, and what the refusal says.
EXACT_LIMITS = [
    (oversized.nested_signature, 100, "100 levels of nesting"),
    (oversized.nested_text, 100, "100 levels of nesting"),
    (oversized.variable_rank, 254, "rank 255"),
    (oversized.constant_rank, 254, "rank 255"),
    (oversized.signature_rank, 254, "rank 255"),
    (oversized.key_bytes, 16 * KIB, "16384 bytes in a name"),
    (oversized.node_name_bytes, 16 * KIB, "16384 bytes in a name"),
    (oversized.tag_bytes, 16 * KIB, "16384 bytes in a name"),
    (oversized.key_depth, 256, "256 components in a name"),
    (oversized.node_name_depth, 256, "256 components in a name"),
    (oversized.shards, 99_999, "99999 shards"),
    (oversized.partitions, 65_536, "65536 partitions"),
    (oversized.meta_graphs, 63, "63 meta graphs"),
    (oversized.filled_constant_bytes, PIB, "1 PiB"),
    (oversized.asset_depth, 32, "32 levels"),
    (oversized.outline_entries, 200_000, "200000 tags"),
]
# A model at one of these is slow to check, or cannot be built to the byte.
OTHER_LIMITS = [
    (oversized.nested_attribute, 100, "100 levels of nesting"),
    (oversized.all_name_bytes, 256 * MIB, "bytes of names"),
    (oversized.all_name_components, 16_000_000, "components in all its names"),
    (oversized.entries, 2_000_000, "2000000 entries"),
    (oversized.nodes, 2_000_000, "2000000 entries"),
    (oversized.index_bytes, 512 * MIB, "bytes of index"),
    (oversized.v1_partitions, 65_536, "65536 partitions"),
    (oversized.signature_bytes, 64 * MIB, "one decoded message"),
    (oversized.decoded_bytes, 64 * MIB, "one decoded message"),
    (oversized.snappy_block_bytes, 512 * MIB, "snappy block"),
    (oversized.stored_constant_bytes, 2 * GIB, "bytes in a node"),
    (oversized.filled_string_bytes, 16 * MIB, "repeats"),
    (oversized.assets, 100_000, "100000 assets"),
]


def start(*arguments):
    return subprocess.Popen([BUILD / "smtool", *arguments], stdout=subprocess.PIPE, preexec_fn=cap_memory)


def bytes_read(*arguments):
    with start(*arguments) as process:
        process.stdout.read()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)  # leaves its counters in /proc
        counters = Path(f"/proc/{process.pid}/task/{process.pid}/io").read_text()
    assert process.returncode == 0
    return int(re.search(r"rchar: (\d+)", counters)[1])


def each(limits):
    return pytest.mark.parametrize("build, limit, words", limits, ids=[row[0].__name__ for row in limits])


@each(EXACT_LIMITS + OTHER_LIMITS)
def test_a_model_past_a_limit_is_refused(tmp_path, build, limit, words):
    report = json.loads(capped("check", "--json", build(tmp_path, limit + 1), status=1).stdout)
    problem, = report["problems"]
    assert (problem["severity"], problem["code"]) == ("error", "limit")
    assert str(tmp_path) in problem["message"]
    assert re.search(f"{words}.*see LIMITS in smfs", problem["message"].replace(str(tmp_path), ""))


@each(EXACT_LIMITS)
def test_a_model_at_a_limit_is_served(tmp_path, build, limit, words):
    model = build(tmp_path, limit)
    assert json.loads(capped("check", "--json", model).stdout)["ok"]
    assert capped("cat", model, "problems.txt").stdout == ""
    assert "variables.tsv" in capped("ls", "-lR", model).stdout


@pytest.mark.parametrize("build", [oversized.nested_text, oversized.nested_signature])
def test_nesting_far_past_the_limit_does_not_overflow_the_stack(tmp_path, build):
    assert "levels of nesting" in capped("check", build(tmp_path, 50_000), status=1).stdout


def test_a_model_with_nothing_within_the_limits_does_not_open(tmp_path):
    result = capped("ls", oversized.variable_rank(tmp_path, 255), status=2)
    assert result.stdout == "" and "LIMITS" in result.stderr


def test_variables_are_served_beside_a_graph_past_a_limit(tmp_path):
    model = oversized.signature_rank(tmp_path, 255)
    write_bundle(model / "variables/variables", {"w": np.uint8([1, 2, 3])})
    assert "rank 255" in capped("cat", model, "problems.txt").stdout
    assert capped("cat", model, "variables/w/value.raw").data == b"\1\2\3"


@pytest.mark.parametrize("shape", [[1 << 32, 1 << 32], [1 << 62], [(1 << 63) - 1] * 3], ids=str)
def test_a_size_that_overflows_spoils_only_its_tensor(tmp_path, shape):
    bundle = Bundle(tmp_path / "model")
    bundle.add("sound", np.uint8([7]))
    bundle.entries[b"vast"] = Entry("float32", shape)
    model = bundle.write()
    assert "1 PiB" in capped("cat", model, "problems.txt").stdout
    assert capped("cat", model, "variables/sound/value.raw").data == b"\7"


def terabyte_constant(folder):
    return oversized.filled_constant_bytes(folder, TIB), TIB


def gigabyte_stored_constant(folder):
    return oversized.stored_constant_bytes(folder, GIB), GIB


def terabyte_variable(folder):
    return write_bundle(folder / "model", {"w": Sparse("uint8", [TIB])}), TIB


@pytest.mark.parametrize("build", [terabyte_constant, gigabyte_stored_constant, terabyte_variable])
def test_a_vast_tensor_is_listed_without_being_read(tmp_path, build):
    model, size = build(tmp_path)
    assert re.search(rf" {size} .* value\.raw$", capped("ls", "-l", model, "variables/w").stdout, re.M)
    at_start = bytes_read("--version")
    assert bytes_read("info", model) - at_start < 64 * KIB
    assert bytes_read("ls", "-lR", model) - at_start < 64 * KIB


@pytest.mark.parametrize("build", [terabyte_constant, terabyte_variable])
def test_the_checksum_of_a_terabyte_is_known_without_reading_it(tmp_path, build):
    model, size = build(tmp_path)
    assert f"\t{size}\t{crc32c_of_zeros(size):08x}\t" in capped("cat", model, "variables.tsv").stdout


def test_a_terabyte_constant_is_streamed(tmp_path):
    model = tmp_path / "model.pb"
    model.write_bytes(graph.graph_def([graph.const("w", np.float32([1, 2]), "packed", shape=[TIB // 4])]))
    with start("cat", model, "variables/w/value.raw") as process:
        head = process.stdout.read(4 * MIB)
        process.kill()
    assert head == struct.pack("<f", 1) + struct.pack("<f", 2) * (MIB - 1)


def test_a_name_that_many_attributes_share_is_kept_once(tmp_path):
    name = "n" * 16_000
    attribute = wire.delimited(2, wire.delimited(1, "VARIABLE_VALUE") + wire.delimited(3, "w"))
    checkpoint_objects = tensor(wire.delimited(1, attribute * 200_000), "string")
    saved_objects = wire.delimited(7, wire.delimited(1, wire.delimited(7, wire.delimited(6, name))))
    model = write_saved_model(tmp_path, meta_graph(saver=saver_def()) + saved_objects, variables={
        "w": np.float32(1), "_CHECKPOINTABLE_OBJECT_GRAPH": checkpoint_objects})
    assert f"\t{name}\tw\n" in capped("cat", model, "variables.tsv").stdout


def test_variants_that_overrun_one_shard_do_not_each_read_it_at_opening(tmp_path):
    shard_size = 250_000
    bundle = Bundle(tmp_path / "model")
    bundle.add("filler", Sparse("uint8", [shard_size]))
    for number in range(1000):
        bundle.entries[b"v%d" % number] = Entry("variant", [shard_size // 5], size=2 * shard_size)
    assert bytes_read("ls", bundle.write()) - bytes_read("--version") < 200 * shard_size


def test_repeated_strings_are_limited_over_a_whole_graph(tmp_path):
    model = tmp_path / "model.pb"
    constants = (graph.const(name, b"", "packed", shape=[10 * MIB]) for name in "ab")
    model.write_bytes(graph.graph_def(constants))
    assert re.fullmatch(r".* b repeats .*LIMITS.*\n", capped("cat", model, "problems.txt").stdout)
