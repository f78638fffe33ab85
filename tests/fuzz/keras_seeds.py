"""Seeds for the targets keras_config and hdf5_listing."""
import json
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

# See src/formats/hdf5/protocol.h.
GROUP, ATTRIBUTE, CHUNK, VALUE, DATASET, LOST, END = range(1, 8)
CONTIGUOUS, CHUNKED, UNWRITTEN, VALUES, UNSUPPORTED = range(5)
DEFLATE, SHUFFLE, FLETCHER32, LZF = 1, 2, 3, 32000
FLOAT32, STRING = 1, 7


def configs(fixtures: Path) -> Iterator[tuple[str, bytes]]:
    with tarfile.open(fixtures / "keras-layers.tar.xz") as archive:
        for member in archive:
            if member.name.endswith(".keras") and (file := archive.extractfile(member)):
                config = json.loads(zipfile.ZipFile(file).read("config.json"))
                name = member.name.split("/")[0]
                yield name, json.dumps(config).encode()
                for number, layer in enumerate(config["config"].get("layers", [])):
                    short = {**config, "config": {"name": "short", "layers": [layer]}}
                    yield f"{name}-{number}", json.dumps(short).encode()


def record(kind: int, body: bytes = b"") -> bytes:
    return struct.pack("<II", kind, len(body)) + body


def group(path: str, **attributes: str) -> bytes:
    return record(GROUP, path.encode()) + b"".join(
        record(ATTRIBUTE, struct.pack("<QQ", 1, len(name)) + (name + text).encode())
        for name, text in attributes.items())


def dataset(path: str, shape: Sequence[int], layout: int = CONTIGUOUS, chunk: Sequence[int] = (),
            filters: Sequence[int] = (), dtype: int = FLOAT32) -> bytes:
    head = struct.pack("<QII4B8H16s4x", 0, len(path), dtype, layout, len(shape), 0, len(filters),
                       *filters, *[0] * (8 - len(filters)), b"")
    return record(DATASET, head + struct.pack(f"<{len(shape) + len(chunk)}q", *shape, *chunk) + path.encode())


def chunked(stored: bytes, *filters: int) -> bytes:
    """The chunk's bytes lie in the first record, as the root's name."""
    chunks = b"".join(record(CHUNK, struct.pack("<QQII", number, 8, len(stored), 0)) for number in (0, 1, 3))
    return record(GROUP, stored) + chunks + dataset("w", (3, 5), CHUNKED, (2, 3), filters)


def listings() -> Iterator[tuple[str, bytes]]:
    lstm = {"class_name": "LSTM", "config": {"name": "lstm", "use_bias": False}}
    layers = [{"class_name": "Dense", "config": {"name": "head"}},
              {"class_name": "Bidirectional", "config": {"name": "both", "layer": lstm}}]
    root = group("", model_config=json.dumps({"class_name": "Sequential", "config": {"layers": layers}}))
    forward = "layers/bidirectional/forward_layer"
    seeds = {
        "numbered": root + group("layers/dense/vars", name="head") + dataset("layers/dense/vars/0", (2, 2))
        + group("layers/bidirectional/vars") + group(f"{forward}/vars") + group(f"{forward}/cell/vars")
        + dataset(f"{forward}/cell/vars/0", (1, 4)) + dataset(f"{forward}/cell/vars/1", (1, 4))
        + group("optimizer/vars") + dataset("optimizer/vars/0", ()),
        "legacy": root + group("model_weights/head", weight_names="head/kernel:0")
        + dataset("model_weights/head/head/kernel:0", (2, 2)) + dataset("model_weights/head/head_b", (2,)),
        "layouts": root + record(VALUE, bytes(8)) + dataset("compact", (2,), VALUES) + record(VALUE, b"text")
        + dataset("text", (1,), VALUES, dtype=STRING) + dataset("blank", (9,), UNWRITTEN)
        + dataset("odd", (), UNSUPPORTED) + record(LOST, b"gone\0why"),
        "plain": chunked(bytes(range(24))),
        "deflated": chunked(zlib.compress(bytes(range(24))), SHUFFLE, DEFLATE),
        "lzf": chunked(b"\x1b" + bytes(28), FLETCHER32, LZF),
    }
    return ((name, records + record(END)) for name, records in seeds.items())
