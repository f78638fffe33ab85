"""Readers beside a running trainer never see wrong bytes, nor two saves in one open file."""
import collections
import contextlib
import errno
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.folder_contents import names
from support.mount import mount
from support.polling import eventually
from support.process_facts import held_deleted_files
from support.state_file import write_state_file
from support.trainer import ELEMENT_SIZE, TENSORS, delete, raw_path, save, shows_step, step_of, weights

pytestmark = pytest.mark.threads

READERS = 4
ELEMENTS = 40_000  # several requests' worth, so that a partial read is not verified by accident
KEPT = 3
SAVES_TO_SEE = 6
LONGER_THAN_THE_DAEMON_WAITS = 0.7


def check_one_file(descriptor, name, generator):
    """Returns the step that the file holds."""
    size = os.fstat(descriptor).st_size
    offset = generator.randrange(size // ELEMENT_SIZE) * ELEMENT_SIZE
    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
    step = step_of(os.pread(descriptor, ELEMENT_SIZE, offset))
    expected = weights(step, name, ELEMENTS).tobytes()
    assert size == len(expected)
    for length in (100, 5000, size):
        # The page cache would hide what the daemon serves by now.
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        is_right = os.pread(descriptor, length, offset) == expected[offset:offset + length]
        assert is_right, f"{length} bytes at {offset} of {name} are not those of step {step}"
        offset = generator.randrange(size) if length == 100 else 0
    return step


class Readers:
    def __init__(self, root):
        self.root = root
        self.steps_seen = set()
        self.errors = collections.defaultdict(set)  # names of errnos, by "open" or "read"
        self.stopping = threading.Event()

    def read_something(self, generator):
        model = generator.choice(names(self.root) or ["latest"])
        name = generator.choice(TENSORS)
        stage = "open"
        try:
            with raw_path(self.root / model, name).open("rb") as file:
                stage = "read"
                step = check_one_file(file.fileno(), name, generator)
        except OSError as error:
            self.errors[stage].add(errno.errorcode[error.errno])
            return
        assert not model.startswith("ckpt-") or model == f"ckpt-{step}"
        self.steps_seen.add(step)

    def run(self, seed):
        generator = random.Random(seed)
        try:
            while not self.stopping.is_set():
                self.read_something(generator)
        finally:
            self.stopping.set()

    def want_more(self, saves):
        return len(self.steps_seen) < saves and not self.stopping.is_set()


@contextlib.contextmanager
def reading(root):
    readers = Readers(root)
    with ThreadPoolExecutor(READERS) as pool:
        results = [pool.submit(readers.run, seed) for seed in range(READERS)]
        try:
            yield readers
        finally:
            readers.stopping.set()
    for result in results:
        result.result()


def steps_until_seen(readers, saves):
    deadline = time.monotonic() + 60
    step = 0
    while readers.want_more(saves):
        assert time.monotonic() < deadline, f"saw only {readers.steps_seen}, and {readers.errors}"
        step += 1
        yield step


def test_rotating_checkpoints(tmp_path):
    with mount(tmp_path, options="all") as m:
        kept = []
        with reading(m.path) as readers:
            for step in steps_until_seen(readers, 4 * KEPT):
                kept.append(save(tmp_path / f"ckpt-{step}", step, elements=ELEMENTS).name)
                write_state_file(tmp_path, *kept[-KEPT:])
                if len(kept) > KEPT:
                    delete(tmp_path / kept.pop(0))
        assert readers.errors["open"] <= {"ENOENT", "ESTALE"}
        assert readers.errors["read"] == set()
        assert eventually(lambda: names(m) == sorted([*kept, "latest"]))
        assert eventually(lambda: shows_step(m / "latest", step, ELEMENTS))
        assert eventually(lambda: held_deleted_files(m.pid, tmp_path) == [])


def test_latest_always_leads_somewhere_though_only_one_checkpoint_is_kept(tmp_path):
    save(tmp_path / "ckpt-0", 0)
    with mount(tmp_path, options="all") as m:
        # The kernel remembers the link and the daemon its last search, and the two expire apart.
        for step, delay in enumerate([0.05, 0.1, 0.2], 1):
            time.sleep(0.3)
            assert not (m / "absent").exists()
            time.sleep(delay)
            assert os.readlink(m / "latest") == f"ckpt-{step - 1}"
            save(tmp_path / f"ckpt-{step}", step)
            write_state_file(tmp_path, f"ckpt-{step}")
            delete(tmp_path / f"ckpt-{step - 1}")
            assert eventually(lambda: (m / f"ckpt-{step}").exists())
            assert shows_step(m / "latest", step)


@pytest.mark.parametrize("index_in_place", [False, True], ids=["index renamed", "index rewritten"])
def test_overwriting_one_prefix(tmp_path, index_in_place):
    save(tmp_path / "weights", 0, elements=ELEMENTS)
    with mount(tmp_path, options="all") as m:
        with reading(m.path) as readers:
            for step in steps_until_seen(readers, SAVES_TO_SEE):
                save(tmp_path / "weights", step, elements=ELEMENTS, index_in_place=index_in_place)
        assert readers.errors["open"] <= {"ENOENT", "ESTALE", "EIO"}
        assert readers.errors["read"] <= {"EIO"}  # a save caught halfway
        assert eventually(lambda: shows_step(m / "weights", step, ELEMENTS))
        assert eventually(lambda: held_deleted_files(m.pid, tmp_path) == [])


@pytest.mark.parametrize("index_in_place", [False, True], ids=["index renamed", "index rewritten"])
def test_overwriting_with_a_pause_between_shards_and_index(tmp_path, index_in_place):
    save(tmp_path / "weights", 0, elements=ELEMENTS)
    with mount(tmp_path, options="all") as m:
        with reading(m.path) as readers:
            for step in (1, 2):
                save(tmp_path / "weights", step, elements=ELEMENTS, index_in_place=index_in_place,
                     before_index=lambda: time.sleep(LONGER_THAN_THE_DAEMON_WAITS))
                assert eventually(lambda: step in readers.steps_seen or readers.stopping.is_set())
        assert readers.errors["open"] | readers.errors["read"] <= {"ENOENT", "ESTALE", "EIO"}
        assert shows_step(m / "weights", 2, ELEMENTS)


def test_a_mount_that_starts_between_shards_and_index_serves_no_mixture(tmp_path):
    def mount_halfway():
        m = stack.enter_context(mount(tmp_path, options="all"))
        mounts.append(m)
        with pytest.raises(OSError), raw_path(m / "weights", "c").open("rb", buffering=0) as file:
            file.read(ELEMENT_SIZE)

    mounts = []
    save(tmp_path / "weights", 1, elements=ELEMENTS)
    os.utime(tmp_path / "weights.index", (time.time() - 60,) * 2)
    with contextlib.ExitStack() as stack:
        save(tmp_path / "weights", 2, elements=ELEMENTS, before_index=mount_halfway)
        assert eventually(lambda: shows_step(mounts[0] / "weights", 2, ELEMENTS))
