"""smtool history --plot: what the heat map shows."""
import re
import xml.etree.ElementTree as xml

import numpy as np
import pytest

from support.bundle import write_bundle
from support.folder_contents import names
from support.programs import REPOSITORY, smtool

SVG = "{http://www.w3.org/2000/svg}"
NAN_COLOUR = "#000000"


def plot(folder, steps, status=0):
    """The texts, and the colour of each cell by row and column."""
    for number, tensors in enumerate(steps):
        write_bundle(folder / f"run/ckpt-{number}", tensors)
    smtool("history", "--plot", folder / "plot.svg", folder / "run", status=status)
    picture = xml.parse(folder / "plot.svg").getroot()
    grid = picture.find(f"{SVG}svg")
    across, down = map(int, grid.get("viewBox").split()[2:])
    cells = np.full((down, across), "", "U7")
    for path in grid:
        for x, y, run in (map(int, found) for found in re.findall(r"M(\d+) (\d+)h(\d+)", path.get("d"))):
            cells[y, x:x + run] = path.get("fill")
    assert (cells != "").all()
    return [text.text for text in picture.iter(f"{SVG}text")], cells


def brightness(colour):
    return sum(bytes.fromhex(colour[1:]))


def test_a_cell_is_darker_the_more_a_weight_moved(tmp_path):
    texts, cells = plot(tmp_path, [
        {"layer2": [1.0], "layer10": [1.0], "<&\x1b": [1.0]},
        {"layer2": [1.001], "layer10": [1.1], "<&\x1b": [1.0]},
        {"layer2": [5.0], "layer10": [np.nan], "<&\x1b": [1.0]}], status=1)
    assert [text for text in texts if text.startswith(("layer", "<"))] == ["<&%1B", "layer2", "layer10"]
    assert {"ckpt-0", "ckpt-1", "ckpt-2", "unchanged", "holds NaN"} <= set(texts)
    assert brightness(cells[1, 1]) > brightness(cells[2, 1]) > brightness(cells[1, 2])
    assert cells[0, 1] == cells[0, 2] != cells[1, 1] and cells[2, 2] == NAN_COLOUR


def test_an_explosion_leaves_ordinary_steps_their_contrast(tmp_path):
    texts, cells = plot(tmp_path, [{"w": [value]} for value in (1.0, 1.001, 1.1, 1e9, 1e30)])
    assert brightness(cells[0, 1]) > brightness(cells[0, 2]) + 100 and cells[0, 3] == cells[0, 4]
    assert "10 or more" in texts


def test_the_axis_leaves_out_what_all_names_share(tmp_path):
    models = [write_bundle(tmp_path / f"step-{step}/model", {"w": [1.0]}) for step in (10, 20)]
    smtool("history", "--plot", tmp_path / "plot.svg", *models)
    assert {"step-10", "step-20"} <= {text.text for text in xml.parse(tmp_path / "plot.svg").iter()}


def test_the_picture_in_the_docs_is_that_of_the_example(tmp_path):
    smtool("history", "--plot", tmp_path / "plot.svg", REPOSITORY / "examples/run", status=1)
    assert (tmp_path / "plot.svg").read_text() == (REPOSITORY / "docs/history.svg").read_text()


@pytest.mark.parametrize("joint", "/.")
def test_many_weights_are_shown_by_scope_and_one_nan_stays_visible(tmp_path, joint):
    def name(block, part):
        return joint.join(["net", f"block{block}", f"part{part}", "w"])

    weights = {name(block, part): [1.0] for block in range(60) for part in range(20)}
    texts, cells = plot(tmp_path, [weights, weights | {name(17, 3): [np.nan]}], status=1)
    assert [text for text in texts if text.startswith("net")] == [
        f"net{joint}block{block}{joint}* (20)" for block in range(60)]
    assert np.argwhere(cells == NAN_COLOUR).tolist() == [[17, 1]]


def test_names_without_scopes_are_shown_in_ranges(tmp_path):
    texts, cells = plot(tmp_path, [{f"w{number}": [1.0] for number in range(250)}] * 2)
    assert len(cells) == 84 and {"w0 … w2 (3)", "w249"} <= set(texts)


def test_a_long_run_shares_columns_and_one_jump_stays_visible(tmp_path):
    _, cells = plot(tmp_path, [{"w": [1.0 + (step >= 201)]} for step in range(300)])
    assert cells.shape == (1, 150)
    assert np.argwhere(cells != cells[0, 0]).tolist() == [[0, 100]]


def test_a_full_disk_leaves_the_old_plot(tmp_path, tiny_disk):
    for step in range(20):
        write_bundle(tmp_path / f"run/ckpt-{step}", {f"w{n}": np.float32([n * step]) for n in range(50)})
    (tiny_disk / "plot.svg").write_text("<svg/>")
    with pytest.raises(OSError, match="No space"):
        (tiny_disk / "filler").write_bytes(bytes(2 << 20))
    said = smtool("history", "--plot", tiny_disk / "plot.svg", tmp_path / "run", status=2)
    assert "No space" in said.stderr
    assert (tiny_disk / "plot.svg").read_text() == "<svg/>"
    assert names(tiny_disk) == ["filler", "plot.svg"]
