"""Models that have `count` of something that smfs limits. Each takes a folder and returns the model."""
import os
from pathlib import Path

import numpy as np

from . import graph, snappy, table, wire
from .bundle import Bundle, Entry, bundle_header, write_bundle
from .saved_model import composite_info, meta_graph, signature, tensor_info, write_saved_model
from .slices import slice_proto
from .tensor import shape_proto
from .v1 import SliceFile

SCALAR = np.float32(1)
EMPTY_ENTRY = Entry("float32", [0]).encode()
MOST_PARTITIONS = 65536


def _write(path: Path, *parts: bytes | int) -> Path:
    """A number stands for a hole of that size."""
    with path.open("wb") as file:
        for part in parts:
            if isinstance(part, int):
                file.seek(part, 1)
            else:
                file.write(part)
        file.truncate()
    return path


def _frozen(folder: Path, *nodes: bytes) -> Path:
    return _write(folder / "model.pb", graph.graph_def(nodes))


def _served(folder: Path, info: bytes) -> Path:
    signatures = {"serving_default": signature({"x": info}, {})}
    return write_saved_model(folder, meta_graph(signatures=signatures))


def _index(folder: Path, stored_block: bytes) -> Path:
    _write(folder / "model.data-00000-of-00001")
    return _write(folder / "model.index", table.table_of_blocks([(b"\xff", stored_block)]))


def _index_of_like_keys(folder: Path, stem: bytes, count: int) -> Path:
    """Empty tensors, whose keys share the stem and so take a few bytes each."""
    block = table.Block()
    block.add(b"", bundle_header())
    block.add(stem + b"0000", EMPTY_ENTRY)
    head = wire.varint(len(stem)) + bytes((4, len(EMPTY_ENTRY)))
    rows = np.tile(np.frombuffer(head + bytes(4) + EMPTY_ENTRY, np.uint8), (count - 1, 1))
    for digit in range(4):
        rows[:, len(head) + 3 - digit] = ord("0") + (np.arange(1, count) >> 6 * digit & 63)
    block.entries += rows.tobytes()
    return _index(folder, table.with_trailer(block.encode()))


def nested_signature(folder: Path, count: int) -> Path:
    """An input lies at the sixth level of a SavedModel, and each composite adds two."""
    info = wire.delimited(1, "x:0")
    for _ in range((count - 5) // 2):
        info = composite_info(info)
    return _served(folder, info)


def nested_text(folder: Path, count: int) -> Path:
    inner = count - 2
    return _write(folder / "model.pbtxt", b'node { name: "a" op: "NoOp" ', b"x {" * inner, b"}" * inner, b"}")


def nested_attribute(folder: Path, count: int) -> Path:
    """Each function call adds three levels."""
    attribute = graph.attr_int(1)
    for _ in range(count // 3):
        attribute = graph.attr_function("f", a=attribute)
    return _frozen(folder, graph.node("a", "NoOp", a=attribute))


def variable_rank(folder: Path, count: int) -> Path:
    bundle = Bundle(folder / "model")
    bundle.add("w", SCALAR, shape=[1] * count)
    return bundle.write()


def constant_rank(folder: Path, count: int) -> Path:
    return _frozen(folder, graph.const("w", SCALAR, shape=[1] * count))


def signature_rank(folder: Path, count: int) -> Path:
    return _served(folder, tensor_info("x:0", shape=[1] * count))


def key_bytes(folder: Path, count: int) -> Path:
    return write_bundle(folder / "model", {"k" * count: SCALAR})


def node_name_bytes(folder: Path, count: int) -> Path:
    return _frozen(folder, graph.node("n" * count, "NoOp"))


def tag_bytes(folder: Path, count: int) -> Path:
    return write_saved_model(folder, meta_graph(tags=["t" * count]))


def key_depth(folder: Path, count: int) -> Path:
    return write_bundle(folder / "model", {"/".join("k" * count): SCALAR})


def node_name_depth(folder: Path, count: int) -> Path:
    return _frozen(folder, graph.node("/".join("n" * count), "NoOp"))


def all_name_bytes(folder: Path, count: int) -> Path:
    return _index_of_like_keys(folder, b"k" * (8192 - 4), -(-count // 8192))


def all_name_components(folder: Path, count: int) -> Path:
    return _index_of_like_keys(folder, b"k/" * 249, -(-count // 250))


def entries(folder: Path, count: int) -> Path:
    return _index_of_like_keys(folder, b"k", count)


def nodes(folder: Path, count: int) -> Path:
    return _write(folder / "model.pb", wire.delimited(1, graph.node("", "A")) * count)


def index_bytes(folder: Path, count: int) -> Path:
    """Each partition takes over 40 bytes of memory, and two in the file."""
    bundle = Bundle(folder / "model")
    entry = EMPTY_ENTRY + wire.delimited(7, b"") * MOST_PARTITIONS
    bundle.entries = {b"%06d" % number: entry for number in range(count // (40 * MOST_PARTITIONS))}
    return bundle.write()


def shards(folder: Path, count: int) -> Path:
    bundle = Bundle(folder / "model")
    bundle.header = bundle_header(count)
    return bundle.write()


def partitions(folder: Path, count: int) -> Path:
    """All but the first are empty."""
    bundle = Bundle(folder / "model")
    boxes = [[(0, 1)], [(1, 0)]]
    bundle.add_sliced("w", [SCALAR], boxes)
    bundle.entries[b"w"] = Entry("float32", [1], slices=boxes[:1] + boxes[1:] * (count - 1))
    return bundle.write()


def v1_partitions(folder: Path, count: int) -> Path:
    file = SliceFile()
    slices = (slice_proto([(start, 1)]) for start in range(count))
    file.declarations[b"w"] = (wire.delimited(1, "w") + wire.delimited(2, shape_proto([count]))
                               + wire.integer(3, 1) + wire.repeated(4, slices))
    return _write(folder / "model.ckpt", file.encode())


def meta_graphs(folder: Path, count: int) -> Path:
    return write_saved_model(folder, *(meta_graph(tags=[f"tag{number}"]) for number in range(count)))


def signature_bytes(folder: Path, count: int) -> Path:
    return _served(folder, tensor_info("x:0") + wire.delimited(15, bytes(count)))


def decoded_bytes(folder: Path, count: int) -> Path:
    """Each component takes over 64 bytes of memory, and two in the file."""
    return _served(folder, wire.delimited(5, wire.delimited(2, b"") * (count // 64)))


def snappy_block_bytes(folder: Path, count: int) -> Path:
    """A sound stream of zeros."""
    copies, rest = divmod(count - 1, 64)
    stream = wire.varint(count) + snappy.literal(bytes(1 + rest)) + snappy.copy(1, 64) * copies
    return _index(folder, table.with_trailer(stream, table.SNAPPY))


def _around_hole(size: int, *levels: tuple[bytes, int]) -> bytes:
    """What precedes the hole. From the inside out, each level is other fields and a field's number."""
    head = b""
    for fields, number in levels:
        head = fields + wire.tag(number, wire.DELIMITED) + wire.varint(len(head) + size) + head
    return head


def stored_constant_bytes(folder: Path, count: int) -> Path:
    """The constant `w`, whose float32 zeros are a hole in the file."""
    tensor = wire.integer(1, 1) + wire.delimited(2, shape_proto([count // 4]))
    size = count // 4 * 4
    head = _around_hole(size, (tensor, 4), (b"", 8), (wire.delimited(1, "value"), 2),
                        (graph.node("w", "Const"), 5), (b"", 1))
    return _write(folder / "model.pb", head, size)


def filled_constant_bytes(folder: Path, count: int) -> Path:
    return _frozen(folder, graph.const("w", np.uint8(0), "packed", shape=[count]))


def filled_string_bytes(folder: Path, count: int) -> Path:
    """A repeat counts as one byte more than it has."""
    return _frozen(folder, graph.const("w", b"s" * 1023, "packed", shape=[1 + -(-count // 1024)]))


def assets(folder: Path, count: int) -> Path:
    """Links to a few files, which are much quicker to make than files."""
    (folder / "assets").mkdir()
    for number in range(count):
        path = f"{folder}/assets/{number}"
        if number % 1000:
            os.link(f"{folder}/assets/{number - number % 1000}", path)
        else:
            Path(path).touch()
    return write_saved_model(folder, meta_graph())


def asset_depth(folder: Path, count: int) -> Path:
    path = "assets" + "/d" * count
    return write_saved_model(folder, meta_graph(), files={path: b"word\n"})


def outline_entries(folder: Path, count: int) -> Path:
    return write_saved_model(folder, meta_graph(tags=["serve"] * count))
