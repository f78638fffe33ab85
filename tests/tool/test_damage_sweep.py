"""One flipped bit, in each format that has a checksum, is refused by every view and every command."""
import json
import re
import shutil

import numpy as np
import pytest

from support.archives import write
from support.computed import write_adapter
from support.folder_contents import contents
from support.guarded import (FLIPPED, MARK, NAMES_DAMAGE, SHOWS_FLIP, WRITERS, packed, served, views_of_flip,
                             write_specimen)
from support.programs import VERIFIED_FIRST, run, smtool
from support.torch_file import write_state_dict
from support.tree_reading import cat, parse_tsv

COMMANDS = """
    check {damaged}
    check --json {damaged}
    check -o all {run}
    show {damaged}
    show --all {damaged}
    show --npy {damaged} {name}
    cat {damaged} npy/{path}.npy
    cp {damaged} export/weights.safetensors {out}
    diff {sound} {damaged}
    diff {damaged} {sound}
    diff {damaged} {damaged}
    diff {resaved} {damaged}
    diff --json --atol 1e39 {sound} {damaged}
    diff --match name --weights --outline {sound} {damaged}
    diff --match content {sound} {damaged}
    match {sound} {damaged}
    match {damaged} {sound}
    match {damaged} {damaged}
    match --json {resaved} {damaged}
    history {damaged}
    edit {damaged} {out}/m.safetensors --cast float64
    edit {damaged} {out}/m.npz
    edit {damaged} {out}/m.ckpt
    edit {damaged} {out}/m/
    cat -o minus={sound} {damaged} export/weights.npz
    cat -o minus={damaged} {sound} stats.tsv
    cat -o minus={damaged} {damaged} stats.tsv
    check -o minus={damaged} {sound}
    cat -o average {run} export/weights.npz
    cat -o adapter={adapter} {damaged} export/weights.npz
    cat -o layout=pytorch {damaged} export/weights.npz
"""
SLICES = """
    show {damaged} {name}
    show {damaged} {name}[-1,-1]
    show --npy {damaged} {name}[-1]
"""
HAVE_OWN_TESTS = {"info", "ls"}
WITH_TRUSTED_INDEX = {"bundle", "bundle-in-tar", "saved-model", "saved-model-in-zip"}


@pytest.fixture(scope="module", params=WRITERS)
def specimen(request, tmp_path_factory):
    return write_specimen(tmp_path_factory.mktemp(request.param), WRITERS[request.param])


def bad_row(specimen):
    return parse_tsv(cat(specimen.sound, "variables.tsv"))[0]


def require_refused(specimen, commands, scratch, may_leak=False):
    """Returns the commands that do not apply, since they also fail for the sound model."""
    row = bad_row(specimen)
    height, width = json.loads(row["shape"])
    factors = {"bad": (np.ones((1, width)), np.ones((height, 1)))}
    words = specimen._asdict() | {"path": row["path"], "name": row["key"], "out": scratch / "out",
                                  "adapter": write_adapter(scratch / "adapter", factors)}
    (scratch / "out").mkdir()
    unfit = set()
    for line in commands.strip().splitlines():
        result = smtool(*line.format_map(words).split(), status=None)
        assert result.status, line
        assert may_leak or not SHOWS_FLIP.search(result.data), line
        assert contents(scratch / "out") == {}, line
        if not NAMES_DAMAGE.search(result.stdout + result.stderr):
            control = smtool(*line.format_map(words | {"damaged": specimen.sound}).split(), status=None)
            assert control.status == 2, (line, result.stdout, result.stderr)
            unfit.add(line)
    return unfit


def test_no_command_is_left_out():
    known = set(re.findall(r"^(?:usage:)? +smtool (\w+)", smtool("--help").stdout, re.M))
    assert known == {line.split()[0] for line in COMMANDS.strip().splitlines()} | HAVE_OWN_TESTS


def test_commands_refuse(specimen, tmp_path):
    unfit = require_refused(specimen, COMMANDS + SLICES, tmp_path)
    assert all(re.search("edit|-o (all|average|adapter|layout)", line) for line in unfit)


def test_each_command_applies_to_some_format(tmp_path):
    specimens = [write_specimen(tmp_path / kind / "run", WRITERS[kind]) for kind in ("saved-model", "npz")]
    unfit = [require_refused(specimen, COMMANDS, specimen.run.parent) for specimen in specimens]
    assert not set.intersection(*unfit)


def test_views_refuse(specimen, tmp_path):
    views = views_of_flip(specimen, tmp_path)
    assert len(views) >= 4
    for name in views:
        for result in (smtool("cat", specimen.damaged, name, status=None),
                       run("tests/api-cat", "file", specimen.damaged, name, status=None)):
            is_unlisted = "no such file" in result.stderr  # as when the tensor's type is lost
            assert result.status and (is_unlisted or NAMES_DAMAGE.search(result.stderr)), name
            assert not SHOWS_FLIP.search(result.data), name
    smtool("cp", specimen.damaged, ".", tmp_path / "copy", status=None)
    assert not [name for name in views if (tmp_path / "copy" / name).exists()]


def test_the_table_has_the_saved_checksum_or_none(specimen):
    saved = {row["crc32c"] for row in parse_tsv(cat(specimen.sound, "variables.tsv"))}
    result = smtool("cat", specimen.damaged, "variables.tsv", status=None)
    if result.status:
        assert NAMES_DAMAGE.search(result.stderr)
    else:
        assert {row["crc32c"] for row in parse_tsv(result.stdout)} <= saved | {"-" * 8}


def test_the_library_refuses_the_tensor(specimen):
    result = run("tests/api-cat", "tensor", specimen.damaged, bad_row(specimen)["path"], status=1)
    assert NAMES_DAMAGE.search(result.stderr) and not result.data


def test_the_page_tells_of_it(specimen):
    result = smtool("info", "--html", specimen.damaged, status=None)
    assert NAMES_DAMAGE.search(result.stdout + result.stderr) and not SHOWS_FLIP.search(result.data)


@pytest.mark.parametrize("order", [("sound", "damaged"), ("damaged", "sound")], ids="-".join)
def test_history_skips_it(specimen, tmp_path, order):
    models = []
    for name in order:
        step = specimen.run / {"sound": "1", "damaged": "2"}[name]
        models.append(shutil.copytree(step, tmp_path / name) / getattr(specimen, name).relative_to(step))
    skipped, = json.loads(smtool("history", "--json", *models).data)["skipped"]
    assert "damaged" in skipped["checkpoint"].removeprefix(str(tmp_path))


def test_a_quick_diff_trusts_only_the_index_of_a_bundle(specimen):
    is_trusted = specimen.run.name.rstrip("0123456789") in WITH_TRUSTED_INDEX
    for other in specimen.sound, specimen.damaged:
        smtool("diff", "--quick", other, specimen.damaged, status=0 if is_trusted else 2)


def test_a_damaged_adapter_or_replacement_is_refused(tmp_path):
    factors = {"base_model.model.bad.lora_A.weight": np.full((1, 32), MARK),
               "base_model.model.bad.lora_B.weight": np.ones((4, 1), np.float32)}
    adapter = write_adapter(tmp_path / "adapter", {"bad": tuple(factors.values())})
    (adapter / "adapter_model.safetensors").unlink()
    file = write_state_dict(adapter / "adapter_model.bin", factors)
    write(file, file.read_bytes().replace(MARK.tobytes(), FLIPPED.tobytes(), 1))
    values = write_specimen(tmp_path / "run", WRITERS["npy-in-zip"]).damaged
    base = WRITERS["npz"](tmp_path, np.ones((4, 32), np.float32))
    for change in ["-o", f"adapter={adapter}"], ["--set", f"bad.weight={values}"]:
        assert "checksum" in smtool("edit", base, tmp_path / "copy.npz", *change, status=1).stderr
    assert not (tmp_path / "copy.npz").exists()


@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
def test_an_asset_is_guarded_by_its_archive(tmp_path, kind):
    def with_asset(folder, values):
        write(served(folder, np.ones((2, 2), np.float32)) / "assets/table", values.tobytes())

    model = write_specimen(tmp_path / "run", packed(with_asset, kind)).damaged
    for command in ["cat", model, "assets/table"], ["check", model], ["edit", model, f"{tmp_path}/copy/"]:
        result = smtool(*command, status=None)
        assert result.status and NAMES_DAMAGE.search(result.stdout + result.stderr), command
        assert not SHOWS_FLIP.search(result.data)


@pytest.mark.parametrize("kind", ["bundle", "pytorch"])
def test_a_tensor_that_is_verified_as_it_is_read(tmp_path, kind):
    specimen = write_specimen(tmp_path / "run", WRITERS[kind], rows=VERIFIED_FIRST // 128 + 2)
    require_refused(specimen, COMMANDS, tmp_path, may_leak=True)
