"""plots/PATH.svg."""
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from support.bundle import write_bundle
from support.fixtures import FIXTURES
from support.programs import smtool
from support.tensor import tensor

SVG = "{http://www.w3.org/2000/svg}"
SHAPES = [(), (0,), (4, 0), (1,), (2,), (32,), (33,), (8191,), (8193,), (100003,), (1, 1), (1, 500), (500, 1),
          (64, 128), (128, 64), (65, 129), (129, 65), (2, 30000), (30000, 2), (3, 3, 16, 32), (3, 3, 32, 1),
          (2,) * 13, (1,) * 30 + (5,)]
EXTREMES = {
    "zeros": np.zeros(100), "constant": np.full(100, -1.2345678901234567e-300),
    "all nan": np.full((20, 20), np.nan), "all inf": np.full(5, np.inf), "nan scalar": np.nan,
    "widest": np.array([1, -1]) * np.finfo(np.float64).max, "subnormal": np.array([5e-324, 0, -1e-323]),
    "neighbours": np.array([1, np.nextafter(1, 2)]), "few integers": np.arange(-3, 4),
    "int64": np.array([-2 ** 63, 2 ** 63 - 1]), "uint64": np.array([2 ** 64 - 1, 2 ** 64 - 2], np.uint64)}


def plot_of(folder, value, key="w"):
    model = write_bundle(folder / "m", {key: value})
    _, size, _, _, name = smtool("ls", "-l", model, "plots").stdout.removesuffix("\n").split(maxsplit=4)
    data = smtool("cat", model, f"plots/{name}").data
    assert len(data) == int(size)
    root = ElementTree.fromstring(data)
    assert root.tag == f"{SVG}svg"
    return root


def labels(root):
    return ["".join(text.itertext()) for text in root.iter(f"{SVG}text")]


def legend_colour(root, label):
    """Of the swatch that comes just before the label."""
    return next(swatch.get("fill") for swatch, text in zip(root, root[1:]) if text.text == label)


def cell_colours(root):
    """The heat map, by (row, column)."""
    return {(int(y), int(x) + step): path.get("fill") for path in root.find(f"{SVG}svg")
            for x, y, run in re.findall(r"M(\d+) (\d+)h(\d+)", path.get("d")) for step in range(int(run))}


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_noise_of_any_shape_fits_the_size_that_was_listed(tmp_path, shape):
    values = np.random.default_rng(1).uniform(-1e-100, 1e-100, shape)
    assert labels(plot_of(tmp_path, values))[0] == "w"


def test_the_fullest_plot_fits(tmp_path):
    values = np.random.default_rng(2).uniform(-1e-100, 1e-100, (1,) * 29 + (64, 128))
    values.flat[::700] = np.nan
    values.flat[1::700] = np.inf
    assert len(cell_colours(plot_of(tmp_path, values, '"' * 200))) == values.size


@pytest.mark.parametrize("case", EXTREMES)
def test_extreme_values_give_whole_number_coordinates(tmp_path, case):
    root = plot_of(tmp_path, EXTREMES[case])
    for element in root.iter():
        assert 0 <= int(element.get("x", 0)) <= int(root.get("width"))
        assert 0 <= int(element.get("y", 0)) <= int(root.get("height"))
        assert re.fullmatch(r"[-Mhvz\d ]*", element.get("d", ""))
    assert not any(label in ("nan", "inf", "-inf") for label in labels(root))


@pytest.mark.parametrize("key, title", [
    ("<script>alert(1)<", "<script>alert(1)<"), ("a&amp;b'\"]]>", "a&amp;b'\"]]>"), ("層 é", "層 é"),
    (b"bad\xff\x01", "bad%FF%01"), ("100%s%n", "100%25s%25n")])
def test_a_name_is_shown_and_never_becomes_markup(tmp_path, key, title):
    assert labels(plot_of(tmp_path, [1.0, 2.0], key))[0] == title


@pytest.mark.parametrize("key", ["\ufffe\uffffend", "😀" * 50 + "end", "é" * 100 + "end", "&" * 200 + "end"],
                         ids=["not XML characters", "long emoji", "long accents", "long markup"])
def test_an_awkward_name_keeps_its_end(tmp_path, key):
    assert labels(plot_of(tmp_path, [1.0, 2.0], key))[0].endswith("end")


def test_nan_and_inf_are_marked_where_they_are(tmp_path):
    values = np.random.default_rng(3).normal(size=(20, 30))
    values[4, 25], values[19, 0] = np.nan, -np.inf
    root = plot_of(tmp_path, values)
    for label, place in (("NaN", (4, 25)), ("Inf", (19, 0))):
        marked = legend_colour(root, label)
        assert [cell for cell, colour in cell_colours(root).items() if colour == marked] == [place]


def test_one_nan_in_a_large_tensor_is_not_averaged_away(tmp_path):
    values = np.ones((1000, 700), np.float32)
    values[-1, -1] = np.nan
    root = plot_of(tmp_path, values)
    cells = cell_colours(root)
    assert [cell for cell, colour in cells.items() if colour == legend_colour(root, "NaN")] == [max(cells)]


def test_a_sound_tensor_has_labels_and_no_warning(tmp_path):
    text = "\n".join(labels(plot_of(tmp_path, np.linspace(-4, 12, 600, dtype=np.float32).reshape(20, 30))))
    for expected in ("float32 [20,30]", "Histogram", "Heat map", "\n-4\n", "\n12\n"):
        assert expected in text
    assert "NaN" not in text and "Inf" not in text


def test_bars_are_as_tall_as_their_counts(tmp_path):
    root = plot_of(tmp_path, np.repeat([0, 1, 2], [40, 10, 20]))
    heights = [int(height) for height in re.findall(r"v-(\d+)", root.find(f"{SVG}path").get("d"))]
    assert [height / heights[0] for height in heights] == pytest.approx([1, 0.25, 0.5], abs=0.01)


@pytest.mark.parametrize("value, shown", [(np.float32(0.1), "0.1"), (np.int64(1234567), "1234567"),
                                          (np.int64(2 ** 53 + 1), "9007199254740993")])
def test_a_scalar_shows_its_value(tmp_path, value, shown):
    assert f"= {shown}" in labels(plot_of(tmp_path, value))


def test_only_floats_and_integers_are_plotted(tmp_path):
    model = write_bundle(tmp_path / "m", {"c": [1j], "s": [b"x"], "q": tensor([1], "qint8")})
    assert smtool("ls", model, "plots").stdout == "q.svg\n"


@pytest.mark.parametrize("name", ["all-dtypes", "odd-names", "frozen", "v1-sharded"])
def test_every_plot_of_a_real_model_is_svg(tmp_path, name):
    smtool("cp", FIXTURES / name, "plots", tmp_path)
    tags = {ElementTree.parse(path).getroot().tag for path in tmp_path.rglob("*.svg") if path.is_file()}
    assert tags == {f"{SVG}svg"}
