#!/usr/bin/env python3
"""Usage: make_seeds.py TARGET FOLDER

Fills the folder with a target's finds, and with seeds made from the fixtures.
"""
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.dont_write_bytecode = True
sys.path.insert(0, str(HERE.parent))
from support import snappy, wire  # noqa: E402

FIXTURES = Path(os.environ.get("SMFS_FIXTURES", HERE.parent / "fixtures"))
FILE_NAMES = re.findall(r'"(.+)"', (HERE / "file_names.inc").read_text())
TABLE_MAGIC = bytes.fromhex("57fb808b247547db")
FOOTER_SIZE = 48
NO_VERIFY, REPAIR_CHECKSUMS, REPAIR_SIZES, SMALL_BLOCKS, SNAPPY = 1, 2, 4, 8, 16

Seeds = Iterator[tuple[str, bytes]]
Files = dict[str, bytes]


def varints(data: bytes, count: int) -> tuple[list[int], bytes]:
    """The leading numbers, and what follows them."""
    numbers = []
    for _ in range(count):
        size = next(index for index, byte in enumerate(data) if byte < 0x80) + 1
        numbers.append(sum((byte & 0x7F) << 7 * index for index, byte in enumerate(data[:size])))
        data = data[size:]
    return numbers, data


def block_at(table: bytes, handle: bytes) -> bytes:
    (offset, size), _ = varints(handle, 2)
    return table[offset:offset + size]


def block_entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    rest = block[:-4 * (int.from_bytes(block[-4:], "little") + 1)]
    key = b""
    while rest:
        (shared, fresh, size), rest = varints(rest, 3)
        key = key[:shared] + rest[:fresh]
        yield key, rest[fresh:fresh + size]
        rest = rest[fresh + size:]


def data_blocks(table: bytes) -> list[bytes]:
    _, index_handle = varints(table[-FOOTER_SIZE:], 2)
    return [block_at(table, handle) for _, handle in block_entries(block_at(table, index_handle))]


def snappy_table(block: bytes) -> bytes:
    """One compressed block. The target repairs its checksums."""
    first = snappy.compress(block)
    handle = wire.varint(0) + wire.varint(len(first))
    index = bytes((0, 1, len(handle))) + b"\xff" + handle + bytes(4)
    footer = bytes(2) + wire.varint(len(first) + 5) + wire.varint(len(index))
    return first + b"\1" + bytes(4) + index + bytes(5) + footer.ljust(40, b"\0") + TABLE_MAGIC


def files_matching(*patterns: str) -> Seeds:
    for pattern in patterns:
        for path in sorted(FIXTURES.glob(f"*/**/{pattern}")):
            if path.is_file():
                yield "-".join(path.relative_to(FIXTURES).parts), path.read_bytes()


def tables() -> Seeds:
    for name, content in files_matching("*"):
        if content.endswith(TABLE_MAGIC):
            yield name, content
            yield f"{name}-snappy", snappy_table(data_blocks(content)[0])


def models() -> Iterator[tuple[str, Files]]:
    """Each fixture's files, with every checkpoint renamed to the prefix `model`."""
    for folder in sorted(filter(Path.is_dir, FIXTURES.iterdir())):
        files = {}
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            name = re.sub(r"^\d+/", "", str(path.relative_to(folder)))
            name = re.sub(r"^(model\.ckpt|ckpt|test)(-\d{1,4}\b)?", "model", name)
            if name in FILE_NAMES:
                files[name] = path.read_bytes()
        if "checkpoint" in files and "export.meta" not in files:
            files["checkpoint"] = b'model_checkpoint_path: "model"\n'
        if files:
            yield folder.name, files


def encode_folder(files: Files, flags: int, *, as_entries: bool = True) -> bytes:
    """See folder.h."""
    def encode(name: str, content: bytes) -> bytes:
        head = wire.integer(1, FILE_NAMES.index(name))
        if not as_entries or not content.endswith(TABLE_MAGIC):
            return head + wire.delimited(2, content)
        entries = dict(entry for block in data_blocks(content) for entry in block_entries(block))
        return head + wire.mapping(3, entries)

    return wire.integer(1, flags) + wire.repeated(2, (encode(*file) for file in files.items()))


def checkpoints(pattern: str) -> Seeds:
    for name, files in models():
        renamed = {re.sub(r"^(variables/variables|export)", "model", file): files[file] for file in files}
        chosen = {file: renamed[file] for file in renamed if re.fullmatch(pattern, file)}
        if chosen:
            yield f"{name}-as-stored", encode_folder(chosen, NO_VERIFY, as_entries=False)
            yield f"{name}-repaired", encode_folder(chosen, REPAIR_CHECKSUMS | REPAIR_SIZES)
            yield f"{name}-snappy", encode_folder(chosen, SMALL_BLOCKS | SNAPPY)


def whole_models() -> Seeds:
    for name, files in models():
        yield f"{name}-repaired", encode_folder(files, REPAIR_CHECKSUMS | REPAIR_SIZES)
        yield f"{name}-unverified", encode_folder(files, NO_VERIFY)


def texts() -> Seeds:
    """Also each node alone, since short inputs are fuzzed much faster."""
    for name, content in files_matching("*.pbtxt"):
        yield name, content
        for number, node in enumerate(re.finditer(rb"^( *)node \{$.*?^\1\}$", content, re.M | re.S)):
            yield f"{name}-node-{number}", node[0]


SEEDS: dict[str, Callable[[], Seeds]] = {
    "table": tables,
    "bundle": lambda: checkpoints(r"model\.(index|data-.*)"),
    "v1": lambda: checkpoints(r"model(-.*)?"),
    "wire": lambda: files_matching("*model.pb", "*.meta"),
    "text_format": texts,
    "state_file": lambda: files_matching("checkpoint"),
    "tfrecord": lambda: files_matching("tf_serving_warmup_requests"),
    "model": whole_models,
}


def main() -> None:
    if len(sys.argv) != 3 or sys.argv[1] not in SEEDS:
        sys.exit(f"usage: {sys.argv[0]} {'|'.join(SEEDS)} FOLDER")
    target, folder = sys.argv[1], Path(sys.argv[2])
    seeds = dict(SEEDS[target]())
    if not seeds:
        sys.exit(f"{FIXTURES} has no fixtures for {target}")
    seeds |= {f"find-{path.name}": path.read_bytes() for path in HERE.glob(f"finds/{target}/*")}
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in seeds.items():
        (folder / name).write_bytes(content)


if __name__ == "__main__":
    main()
