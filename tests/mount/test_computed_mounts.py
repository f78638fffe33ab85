"""Computed models through a mount."""
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.arrays import write_safetensors
from support.bundle import flip_byte, write_bundle
from support.computed import computed, write_adapter
from support.mount import mount
from support.programs import VERIFIED_FIRST, smfs


@pytest.mark.threads
@pytest.mark.parametrize("kind", ["minus", "average", "adapter", "dora", "layout"])
def test_reads_from_many_threads_give_the_same_bytes_however_they_are_cut(tmp_path, kind):
    random = np.random.default_rng(1)
    name = "fc/kernel" if kind == "layout" else "fc.weight"
    (tmp_path / "run").mkdir()
    for step in 1, 2:
        write_safetensors(tmp_path / f"run/{step}.safetensors", {name: random.normal(size=(1300, 330))})
    factors = random.normal(size=(5, 330)), random.normal(size=(1300, 5))
    lora = write_adapter(tmp_path / "lora", {"fc": factors}, use_dora=kind == "dora")
    if kind == "dora":
        write_safetensors(lora / "adapter_model.safetensors", {
            f"base_model.model.fc.lora_{key}": value
            for key, value in zip(("A.weight", "B.weight", "magnitude_vector"), (*factors, np.ones(1300)))})
    option = {"minus": f"minus={tmp_path}/run/1.safetensors", "average": "average",
              "layout": "layout=pytorch"}.get(kind, f"adapter={lora}")
    model = tmp_path / ("run" if kind == "average" else "run/2.safetensors")
    wanted = computed(option, model)["fc.weight"].tobytes()
    ranges = list(zip(random.integers(0, len(wanted), 200), random.integers(1, 200000, 200)))
    with mount(model, options=f"{option},direct_io") as m, \
            open(m / "variables/fc.weight/value.raw", "rb") as file, ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda part: os.pread(file.fileno(), part[1], part[0]), ranges))
        assert (m / "plots/fc.weight.svg").read_text().startswith("<")
    assert found == [wanted[start:start + size] for start, size in ranges]


def test_damage_late_in_a_large_source_fails_the_read(tmp_path):
    for step in 1, 2:
        write_bundle(tmp_path / f"ckpt-{step}", {"w": np.ones(VERIFIED_FIRST // 4 + 5, "f")})
    flip_byte(tmp_path / "ckpt-1.data-00000-of-00001", VERIFIED_FIRST)
    with mount(tmp_path, options="average") as m, pytest.raises(OSError):
        (m / "npy/w.npy").read_bytes()


def test_a_mount_hides_no_source_and_takes_no_senseless_options(tmp_path):
    for name in "a", "other/b":
        write_bundle(tmp_path / name, {"w": [1.0]})
    smfs("-o", f"nonempty,minus={tmp_path}/other/b", tmp_path / "a", tmp_path / "other", status=1)
    assert "-o all" in smfs("-o", "all,average", tmp_path, tmp_path / "m", status=2).stderr
