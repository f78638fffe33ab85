"""The sorted table that holds a bundle's index and a whole V1 checkpoint."""
import struct
from collections.abc import Iterable

from .crc32c import crc32c, stored
from .snappy import compress
from .wire import varint

MAGIC = bytes.fromhex("57fb808b247547db")
PLAIN, SNAPPY = 0, 1
TRAILER_SIZE = 5
DEFAULT_BLOCK_SIZE = 256 * 1024


def _shared_length(a: bytes, b: bytes) -> int:
    length = min(len(a), len(b))
    difference = int.from_bytes(a[:length], "big") ^ int.from_bytes(b[:length], "big")
    return length - (difference.bit_length() + 7) // 8


class Block:
    def __init__(self, restart_interval: int = 16) -> None:
        self.restart_interval = restart_interval
        self.entries = bytearray()
        self.restarts = [0]
        self.count = 0
        self.last_key = b""

    def add(self, key: bytes, value: bytes) -> None:
        shared = 0
        if self.count % self.restart_interval:
            shared = _shared_length(self.last_key, key)
        elif self.count:
            self.restarts.append(len(self.entries))
        self.entries += varint(shared) + varint(len(key) - shared) + varint(len(value)) + key[shared:] + value
        self.count += 1
        self.last_key = key

    def encode(self) -> bytes:
        trailer = [*self.restarts, len(self.restarts)]
        return bytes(self.entries) + struct.pack(f"<{len(trailer)}I", *trailer)


def with_trailer(contents: bytes, compression: int = PLAIN) -> bytes:
    """Any bytes as a stored block with a valid checksum."""
    contents += bytes((compression,))
    return contents + stored(crc32c(contents))


def handle(offset: int, size: int) -> bytes:
    return varint(offset) + varint(size)


def footer(metaindex_handle: bytes, index_handle: bytes) -> bytes:
    return (metaindex_handle + index_handle).ljust(40, b"\0") + MAGIC


def _sealed(block: Block, snappy: bool) -> bytes:
    return with_trailer(compress(block.encode()), SNAPPY) if snappy else with_trailer(block.encode())


def table_of_blocks(blocks: Iterable[tuple[bytes, bytes]], *, snappy: bool = False) -> bytes:
    """A sound table around (last key, stored block) pairs, which may be malformed inside."""
    file = bytearray()

    def append(block: bytes) -> bytes:
        offset = len(file)
        file.extend(block)
        return handle(offset, len(block) - TRAILER_SIZE)

    index = Block(restart_interval=1)
    for last_key, block in blocks:
        index.add(last_key, append(block))
    file.extend(footer(append(_sealed(Block(), snappy=False)), append(_sealed(index, snappy))))
    return bytes(file)


def table(entries: Iterable[tuple[bytes, bytes]], *, block_size: int = DEFAULT_BLOCK_SIZE,
          snappy: bool = False) -> bytes:
    """Entries are written in the order given, so unsorted and repeated keys can be forged."""
    blocks = [Block()]
    for key, value in entries:
        if len(blocks[-1].entries) >= block_size:
            blocks.append(Block())
        blocks[-1].add(key, value)
    return table_of_blocks(((block.last_key, _sealed(block, snappy)) for block in blocks if block.count),
                           snappy=snappy)
