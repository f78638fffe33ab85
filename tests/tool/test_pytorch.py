"""Files that PyTorch wrote, against the tensors that it was given."""
import json
import shutil
import zipfile

import numpy as np
import pytest

from support.arrays import metadata, raw, roles, rows
from support.findings import check, codes, expect
from support.fixtures import FIXTURES, digest
from support.programs import smtool
from support.view_readers import parse_safetensors

FILES = FIXTURES / "pytorch"
EXPECTED = json.loads((FILES / "expected.json").read_text())


def require_tensors(model, expected, folder):
    found = rows(model, "variables.tsv", by="key")
    smtool("cp", model, "variables", folder / "copy")
    assert {key: (row["dtype"], json.loads(row["shape"]),
                  digest((folder / "copy" / row["path"] / "value.raw").read_bytes()))
            for key, row in found.items()} == {
                key: (tensor["dtype"], tensor["shape"], tensor["raw"]) for key, tensor in expected.items()}


@pytest.mark.parametrize("name", EXPECTED)
def test_each_tensor_is_as_it_was_saved(name, tmp_path):
    require_tensors(FILES / name, EXPECTED[name], tmp_path)
    assert codes(check(FILES / name, status=0)) <= {"python_code"}


def test_a_zip_that_was_unpacked_is_the_same_model(tmp_path):
    zipfile.ZipFile(FILES / "views.pt").extractall(tmp_path / "unpacked")
    require_tensors(tmp_path / "unpacked", EXPECTED["views.pt"], tmp_path)


def test_a_zip_of_two_unpacked_files_is_neither(tmp_path):
    for name in ("views.pt", "small.pt"):
        zipfile.ZipFile(FILES / name).extractall(tmp_path / "both")
    both = shutil.make_archive(tmp_path / "both", "zip", tmp_path / "both")
    assert "name one of them" in smtool("info", both, status=2).stderr


def test_quantized_tensors_stand_for_what_pytorch_says(tmp_path):
    smtool("cp", FILES / "quantized.pt", "dequantized", tmp_path)
    for name, tensor in EXPECTED["quantized.pt"].items():
        assert np.allclose(np.load(tmp_path / f"dequantized/{name}.npy"), tensor["dequantized"], atol=1e-6)


def test_fractional_zero_points_cost_only_the_scales():
    model = FILES / "fractional-zero-points.pt"
    expect(check(model, status=0), "warning", "unknown_quantization", "embedding")
    assert len(raw(model, "embedding")) == 6


def test_only_the_state_dict_of_a_checkpoint_is_weights():
    for name, role in roles(FILES / "lightning.pt").items():
        is_weight = name.startswith("state_dict/") and not name.endswith("num_batches_tracked")
        assert role == ("weight" if is_weight else "optimizer" if name.startswith("optimizer") else "other")


def test_torchscript_has_the_weights_of_its_state_dict():
    assert roles(FILES / "scripted.pt") == roles(FILES / "module.pt") | {"cache": "other"}
    assert roles(FILES / "frozen.pt") == {"CONSTANTS.c0": "weight"}


def test_plain_values_are_metadata():
    values = metadata(FILES / "lightning.pt")
    assert (values["epoch"], values["global_step"]) == (7, 2 ** 40)
    assert values["hyper_parameters"] == {
        "rate": 0.5, "layers": -3, "limit": "inf", "tags": ["a"],
        "arguments": {"class": "argparse.Namespace", "attributes": {"depth": 2}}}
    assert "state_dict" not in values


@pytest.mark.parametrize("name, words", [
    ("views.pt", "a state dict"), ("views-old.pt", "before PyTorch 1.6"), ("lone.pt", "one tensor"),
    ("module.pt", "a whole module, __main__.Net"), ("scripted.pt", "a TorchScript module"),
    ("lightning.pt", "2.1.0")])
def test_the_summary_says_what_a_file_holds(name, words):
    assert words in smtool("info", FILES / name).stdout


@pytest.mark.parametrize("name", ["types.pt", "types-old.pt", "views.pt", "quantized.pt", "sparse.pt"])
def test_a_state_dict_imports_nothing_of_note(name):
    assert check("--deny", "python_code", FILES / name, status=0) == []


@pytest.mark.parametrize("name, words", [
    ("module.pt", "torch.nn.modules.conv.Conv1d"), ("module-old.pt", "__main__.Net"),
    ("protocol-4.pt", "numpy.dtype"), ("scripted.pt", "TorchScript code")])
def test_any_other_code_is_named(name, words):
    expect(check(FILES / name, status=0), "note", "python_code", words)
    check("--deny", "python_code", FILES / name, status=1)


def test_a_tensor_that_cannot_be_read_spoils_no_other():
    messages = {found["tensor"]: found["message"] for found in check(FILES / "unreadable.pt", status=1)}
    assert "meta device" in messages["meta"] and "resolve_conj" in messages["conjugate"]
    assert "a type that smfs lacks" in messages["bits"]
    assert digest(raw(FILES / "unreadable.pt", "sound")) == EXPECTED["without-crc.pt"]["real"]["raw"]


@pytest.mark.parametrize("name, assurance", [
    ("small.pt", "verified"), ("small-old.pt", "no checksums"), ("without-crc.pt", "no checksums")])
def test_check_says_whether_there_were_checksums(name, assurance):
    assert assurance in smtool("check", FILES / name).stdout


@pytest.mark.parametrize("record", ["data.pkl", "data/0", "code/__torch__.py", "version"])
def test_damage_to_any_record_is_found(tmp_path, record):
    content = bytearray((FILES / "scripted.pt").read_bytes())
    start = zipfile.ZipFile(FILES / "scripted.pt").getinfo(f"scripted/{record}").header_offset
    content[start + 30 + sum(np.frombuffer(content, "<u2", 2, start + 26).tolist()) + 1] ^= 1
    (tmp_path / "m.pt").write_bytes(content)
    result = smtool("check", tmp_path / "m.pt", status=1)
    assert record in result.stdout


@pytest.mark.parametrize("name, words", [("exported.pt2", "torch.export.load"),
                                         ("package.pt", "torch.package")])
def test_other_containers_are_refused_by_name(name, words):
    assert words in smtool("info", FILES / name, status=2).stderr


def test_the_records_of_a_trainer_are_not_models(tmp_path):
    shutil.copy(FILES / "views.pt", tmp_path / "pytorch_model.bin")
    for name in ("training_args.bin", "scheduler.pt", "rng_state_0.pth"):
        shutil.copy(FILES / "lone.pt", tmp_path / name)
    assert set(rows(tmp_path)) == set(EXPECTED["views.pt"])
    assert set(rows(tmp_path / "scheduler.pt")) == {"array"}


def test_conversion_to_safetensors_keeps_the_names_and_the_framework():
    content = smtool("cat", FILES / "module.pt", "export/weights.safetensors").data
    assert b'"format":"pt"' in content
    weights = {name: tensor["raw"] for name, tensor in EXPECTED["module.pt"].items() if "tracked" not in name}
    assert {name: digest(content[member.start:member.end])
            for name, member in parse_safetensors(content).items()} == weights
