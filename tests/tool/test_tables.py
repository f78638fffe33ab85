"""shapes.tsv, metadata.json, the names in stats.tsv, -o names, and what the summary says of storage."""
import json

import numpy as np

from support.bundle import write_bundle
from support.fixtures import FIXTURES
from support.programs import smtool
from support.tree_reading import parse_tsv

KERAS = FIXTURES / "keras2-saved-model"


def table(*arguments):
    return parse_tsv(smtool("cat", *arguments).stdout)


def test_shapes_need_no_numeric_data(tmp_path):
    prefix = write_bundle(tmp_path / "m",
                          {"w": np.ones((2, 3), np.float16), "global_step": np.int64(7), "s": b"abc"})
    expected = ["path\tname\trole\tdtype\tshape\telements\tbytes",
                "global_step\tglobal_step\tother\tint64\t[]\t1\t8",
                "s\ts\tweight\tstring\t[]\t1\t3", "w\tw\tweight\tfloat16\t[2,3]\t6\t12"]
    assert smtool("cat", prefix, "shapes.tsv").stdout.splitlines() == expected
    prefix.with_suffix(".data-00000-of-00001").unlink()
    expected[2] = expected[2].removesuffix("3") + "-"
    assert smtool("cat", prefix, "shapes.tsv").stdout.splitlines() == expected


def test_stats_end_in_name_and_role():
    row, = (row for row in table(KERAS, "stats.tsv") if row["path"] == "layer_with_weights-0/kernel")
    assert list(row.items())[-2:] == [("name", "conv/kernel"), ("role", "weight")]


def test_with_names_every_view_goes_by_name():
    by_key = smtool("cat", KERAS, "npy/layer_with_weights-0/kernel.npy").data
    for path in ["npy/conv/kernel.npy", "variables/conv/kernel/value.npy", "by-name/conv/kernel/value.npy"]:
        assert smtool("cat", "-o", "names", KERAS, path).data == by_key
    for name in ["variables.tsv", "shapes.tsv", "stats.tsv"]:
        assert "conv/kernel" in [row["path"] for row in table("-o", "names", KERAS, name)]
    assert "conv/kernel" in smtool("cat", "-o", "names", KERAS, "plots/conv/kernel.svg").stdout
    assert b'"conv/kernel"' in smtool("cat", "-o", "names", KERAS, "export/variables.safetensors").data


def test_metadata_is_there_only_if_there_is_any(tmp_path):
    assert json.loads(smtool("cat", KERAS, "metadata.json").stdout)["tensorflow_version"].startswith("2.")
    assert "metadata.json" not in smtool("ls", write_bundle(tmp_path / "m", {"w": [1.0]})).stdout


def test_the_summary_keeps_to_what_people_look_for():
    summary = smtool("info", KERAS).stdout
    assert "serving_default" in summary
    assert "__saved_model_init_op" not in summary and "checksum" not in summary
    assert "partitioned" in smtool("info", FIXTURES / "sliced").stdout and "partitioned" not in summary


def test_deny_makes_errors_of_known_codes(tmp_path):
    prefix = write_bundle(tmp_path / "ckpt-1", {"w": [1.0]})
    (tmp_path / "checkpoint").write_text('model_checkpoint_path: "gone"\n')
    smtool("check", "--deny", "python_code,file_op", prefix.parent)
    assert "error: " in smtool("check", "--deny", "state_file", "--deny", "file_op", prefix.parent,
                               status=1).stdout
    assert "state_fiel" in smtool("check", "--deny", "state_fiel", prefix.parent, status=2).stderr
