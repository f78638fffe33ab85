"""A SavedModel whose variables/ is not there, or cannot be read."""
import os
import shutil
import subprocess

import numpy as np
import pytest

from support.findings import check, codes, expect
from support.fixtures import copy_fixture
from support.graph import const, function, graph_def, node
from support.programs import BUILD
from support.saved_model import meta_graph, saver_def, write_saved_model
from support.tree_reading import cat, ls

OBJECT_GRAPH = b"_CHECKPOINTABLE_OBJECT_GRAPH"


def model_restoring(folder, *key_lists):
    nodes = []
    for number, keys in enumerate(key_lists):
        nodes += [const(f"keys{number}", np.array(keys, object), "unpacked"),
                  node(f"restore{number}", "RestoreV2", ["prefix", f"keys{number}:output:0", "slices"])]
    graph = graph_def([node("save/restore_all", "PartitionedCall")], [function("restore", nodes)])
    return write_saved_model(folder, meta_graph(graph, saver=saver_def()))


def test_model_without_variables_needs_no_folder(tmp_path):
    model = model_restoring(tmp_path, [OBJECT_GRAPH])
    check(model, status=0)
    assert (cat(model, "problems.txt"), ls(model, "variables")) == ("", [])


@pytest.mark.parametrize("key_lists", [[[OBJECT_GRAPH, b"w"]], [[b"w"]], [[b"w"], [OBJECT_GRAPH]], []])
def test_any_other_saver_needs_its_checkpoint(tmp_path, key_lists):
    assert "missing_checkpoint" in codes(check(model_restoring(tmp_path, *key_lists), status=1))


def test_lost_folder_is_missing(tmp_path):
    model = copy_fixture("many-signatures", tmp_path)
    shutil.rmtree(model / "variables")
    expect(check(model, status=1), "error", "missing_checkpoint", "variables/variables.index")


def test_unreadable_folder_is_denied(tmp_path):
    model = copy_fixture("many-signatures", tmp_path)
    (model / "variables").chmod(0)
    powerless = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    result = subprocess.run([*powerless, BUILD / "smtool", "check", "--json", model], capture_output=True,
                            text=True)
    (model / "variables").chmod(0o755)
    assert result.returncode == 1
    assert '"denied"' in result.stdout and "missing_checkpoint" not in result.stdout
