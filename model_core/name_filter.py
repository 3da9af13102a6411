"""A set of names that can be asked about, but not read: a Bloom filter."""

import base64
import hashlib
import math
import struct
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

BYTES_A_NAME = 2
LEAST_BYTES = 64
MOST_BYTES = 1 << 17
MOST_PROBES = 11


def name_hash(name: str) -> bytes:
    return hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=4 * MOST_PROBES).digest()


@dataclass(frozen=True)
class NameFilter:
    """It takes at most 1 in 2,000 other names for its own, and more once it has over 65,000."""

    count: int
    bits: str  # in base64

    @classmethod
    def of(cls, names: Collection[str]) -> Self:
        bits = bytearray(min(max(LEAST_BYTES, BYTES_A_NAME * len(names)), MOST_BYTES))
        for name in names:
            for place in _places(name, len(names), 8 * len(bits)):
                bits[place >> 3] |= 1 << (place & 7)
        return cls(len(names), base64.b64encode(bits).decode())

    @cached_property
    def _bytes(self) -> bytes:
        return base64.b64decode(self.bits)

    def __contains__(self, name: str) -> bool:
        bits = self._bytes
        return all(bits[place >> 3] >> (place & 7) & 1 for place in _places(name, self.count, 8 * len(bits)))


def _places(name: str, count: int, size: int) -> Iterator[int]:
    probes = min(max(1, round(size / count * math.log(2))), MOST_PROBES)
    return (value % size for value in struct.unpack_from(f"<{probes}I", name_hash(name)))
