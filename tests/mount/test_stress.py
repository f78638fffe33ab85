"""Many readers at once get right bytes, and the daemon does not grow.

SMFS_STRESS_SECONDS sets how long they read, half of it on each kind of mount.
"""
import mmap
import multiprocessing
import os
import random
import subprocess
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

from support.bundle import Bundle
from support.mount import mount
from support.polling import eventually
from support.programs import smtool
from support.tensor import bfloat16

pytestmark = pytest.mark.threads

SECONDS = float(os.environ.get("SMFS_STRESS_SECONDS", 4))
READERS = 32
MODELS = 20  # more than stay open when idle
MIB = 1 << 20
VIEWS = ["npy/narrow.npy", "npy/words.npy", "text/narrow.txt", "text/words.txt", "plots/plain.svg",
         "stats.tsv", "variables.tsv", "export/variables.npz", "export/variables.safetensors"]


def write_model(prefix, seed):
    """Returns the bytes of the numeric tensors, by path."""
    values = np.random.default_rng(seed).normal(size=(256, 256)).astype(np.float32)
    bundle = Bundle(prefix, shards=2)
    bundle.add("plain", values)
    bundle.add("narrow", bfloat16(values[:64]), 1)
    bundle.add("words", [f"word {seed} {number}" for number in range(500)], 1)
    bundle.add_sliced("sliced", values[:64], [[(0, 64), (0, 100)], [(0, 64), (100, 156)]])
    bundle.write()
    return {"variables/plain/value.raw": values.tobytes(),
            "variables/sliced/value.raw": values[:64].tobytes()}


def open_uncached(path):
    file = path.open("rb", buffering=0)
    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return file


class Reader:
    """Each runs in a process of its own, since a failed read of a mapping is a SIGBUS."""

    files = {}  # these two are inherited through fork
    listings = {}

    def __init__(self, seed):
        self.generator = random.Random(seed)

    def ranges(self, size):
        for _ in range(4):
            start = self.generator.randrange(size)
            yield start, start + self.generator.choice([1, 4097, 200_000])

    def pick(self, expectations):
        return self.generator.choice(list(expectations.items()))

    def map(self):
        path, data = self.pick(self.files)
        with open_uncached(path) as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapping:
            return path, all(mapping[start:end] == data[start:end] for start, end in self.ranges(len(data)))

    def read(self):
        path, data = self.pick(self.files)
        with open_uncached(path) as file:
            return path, all(os.pread(file.fileno(), end - start, start) == data[start:end]
                             for start, end in self.ranges(len(data)))

    def find(self):
        path, listing = self.pick(self.listings)
        found = subprocess.run(["find", path, "-mindepth", "1", "-printf", r"%P\n"], stdout=subprocess.PIPE,
                               text=True, check=True).stdout
        return path, sorted(found.splitlines()) == listing


def read_for(seconds, seed):
    reader = Reader(seed)
    deadline = time.monotonic() + seconds
    counts = Counter()
    while not counts or time.monotonic() < deadline:
        for job in (reader.map, reader.read) * 3 + (reader.find,):
            path, is_right = job()
            assert is_right, f"{job.__name__} of {path}, with seed {seed}"
            counts[job.__name__] += 1
    return counts


def storm(seconds, first_seed):
    with ProcessPoolExecutor(READERS, multiprocessing.get_context("fork")) as pool:
        seeds = range(first_seed, first_seed + READERS)
        return sum(pool.map(read_for, [seconds] * READERS, seeds), Counter())


@pytest.mark.parametrize("options, count", [("", 2), ("all", MODELS)], ids=["plain", "all"])
def test_many_readers_get_right_bytes_from_a_daemon_that_does_not_grow(tmp_path, options, count):
    root = tmp_path / "m"
    prefixes = [tmp_path / f"run/ckpt-{number}" for number in range(count)]
    Reader.files = {root / prefix.name / path: data for seed, prefix in enumerate(prefixes)
                    for path, data in write_model(prefix, seed).items()}
    smtool("cp", "-o", "all", tmp_path / "run", ".", tmp_path / "copy")
    Reader.files |= {root / prefix.name / view: (tmp_path / "copy" / prefix.name / view).read_bytes()
                     for prefix in prefixes for view in VIEWS}
    listing = sorted(smtool("ls", "-R", prefixes[0]).stdout.splitlines())
    Reader.listings = {root / prefix.name: listing for prefix in prefixes}

    with mount(*([tmp_path / "run"] if options else prefixes), options=options, mountpoint=root) as m:
        # Until it has been busy, the daemon has neither all its threads nor their buffers.
        storm(SECONDS / 8, 0)
        assert all(path.read_bytes() == data for path, data in Reader.files.items())
        resident, descriptors = m.resident_bytes, m.descriptor_count
        counts = storm(SECONDS * 3 / 8, READERS)
        print(f"{dict(counts)}; {resident} to {m.resident_bytes} bytes; "
              f"{descriptors} to {m.descriptor_count} descriptors")
        assert eventually(lambda: m.descriptor_count <= descriptors)
        if not os.environ.get("SMFS_SANITIZER"):  # sanitizers hold on to freed memory
            assert m.resident_bytes < resident + 8 * MIB
        assert m.stderr == ""
