"""CRC32C, and the mask that TensorFlow applies to every stored checksum."""
import functools

import numpy as np

POLYNOMIAL = 0x82F63B78
ALL_ONES = 0xFFFFFFFF
# A polynomial is held bit-reversed: x**0 is the top bit.
ONE = 1 << 31
LANE_SIZE = 256
MIN_LANES = 32


def _multiply(a: int, b: int) -> int:
    product = 0
    for bit in range(31, -1, -1):
        if a >> bit & 1:
            product ^= b
        b = b >> 1 ^ (POLYNOMIAL if b & 1 else 0)
    return product


@functools.lru_cache(maxsize=None)
def _shift_factor(length: int) -> int:
    """What `length` zero bytes multiply the register by."""
    if length <= 1:
        return ONE >> 8 * length
    return _multiply(_shift_factor(length // 2), _shift_factor(length - length // 2))


_BYTE_TABLE = [_multiply(byte, _shift_factor(1)) for byte in range(256)]
_LANE_TABLES = [[_multiply(byte << shift, _shift_factor(LANE_SIZE)) for byte in range(256)]
                for shift in (0, 8, 16, 24)]


def _feed_lanes(register: int, data: bytes, count: int) -> int:
    """Run NumPy over many short stretches side by side, then chain their registers."""
    table = np.array(_BYTE_TABLE, np.uint32)
    lanes = np.zeros(count, np.uint32)
    for column in np.frombuffer(data, np.uint8, count * LANE_SIZE).reshape(count, LANE_SIZE).T.copy():
        lanes = table[lanes.astype(np.uint8) ^ column] ^ lanes >> 8
    low, second, third, high = _LANE_TABLES
    for lane in lanes.tolist():
        register = (low[register & 0xFF] ^ second[register >> 8 & 0xFF] ^ third[register >> 16 & 0xFF]
                    ^ high[register >> 24] ^ lane)
    return register


def crc32c(data: bytes, previous: int = 0) -> int:
    """The checksum of `data`, appended to bytes whose checksum is `previous`."""
    register = previous ^ ALL_ONES
    lane_count = len(data) // LANE_SIZE
    if lane_count >= MIN_LANES:
        register = _feed_lanes(register, data, lane_count)
        data = data[lane_count * LANE_SIZE:]
    for byte in data:
        register = _BYTE_TABLE[register & 0xFF ^ byte] ^ register >> 8
    return register ^ ALL_ONES


def crc32c_of_zeros(length: int, previous: int = 0) -> int:
    """crc32c(bytes(length), previous), in logarithmic time."""
    return _multiply(previous ^ ALL_ONES, _shift_factor(length)) ^ ALL_ONES


def combine(first: int, second: int, second_length: int) -> int:
    """The checksum of two runs of bytes, end to end, from the checksum of each."""
    return _multiply(first, _shift_factor(second_length)) ^ second


def mask(crc: int) -> int:
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & ALL_ONES


def stored(crc: int) -> bytes:
    """The four bytes that stand for `crc` in a file."""
    return mask(crc).to_bytes(4, "little")
