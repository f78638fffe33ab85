"""A greedy encoder for raw snappy."""
from .wire import varint

MIN_MATCH = 4
MAX_MATCH = 64


def literal(data: bytes) -> bytes:
    if not data:
        return b""
    length = len(data) - 1
    if length < 60:
        return bytes((length << 2,)) + data
    width = (length.bit_length() + 7) // 8
    return bytes((59 + width << 2,)) + length.to_bytes(width, "little") + data


def copy(distance: int, length: int) -> bytes:
    if MIN_MATCH <= length < 12 and distance < 1 << 11:
        return bytes((distance >> 8 << 5 | length - 4 << 2 | 1, distance & 0xFF))
    kind, width = (2, 2) if distance < 1 << 16 else (3, 4)
    return bytes((length - 1 << 2 | kind,)) + distance.to_bytes(width, "little")


def compress(data: bytes) -> bytes:
    pieces = [varint(len(data))]
    last_seen: dict[bytes, int] = {}
    position = literal_start = 0
    while position + MIN_MATCH <= len(data):
        window = data[position:position + MIN_MATCH]
        source = last_seen.get(window)
        last_seen[window] = position
        if source is None:
            position += 1
            continue
        length, longest = MIN_MATCH, min(MAX_MATCH, len(data) - position)
        while length < longest and data[source + length] == data[position + length]:
            length += 1
        pieces += [literal(data[literal_start:position]), copy(position - source, length)]
        position = literal_start = position + length
    return b"".join([*pieces, literal(data[literal_start:])])
