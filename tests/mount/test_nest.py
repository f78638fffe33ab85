"""-o nest"""
import numpy as np

from support.arrays import write_safetensors
from support.mount import mount
from support.people import transformer
from support.programs import smtool


def column(table, number=0):
    return [line.split("\t")[number] for line in table.read_text().splitlines()[1:]]


def test_dots_make_directories_in_every_view(tmp_path):
    arrays = transformer(layers=2)
    model = write_safetensors(tmp_path / "m.safetensors", arrays)
    with mount(model, options="nest") as mounted:
        assert sorted(path.name for path in (mounted / "npy/layers").iterdir()) == ["0", "1"]
        for table in "variables.tsv", "shapes.tsv", "stats.tsv", "uses.tsv":
            assert sorted(column(mounted / table)) == sorted(name.replace(".", "/") for name in arrays)
        for name, values in arrays.items():
            path = name.replace(".", "/")
            assert np.array_equal(np.load(mounted / f"npy/{path}.npy"), values)
            assert (mounted / f"by-name/{path}/key").read_text() == name + "\n"
            assert f'src="plots/{path}.svg"' in (mounted / "index.html").read_text()
        for export in "export/variables.safetensors", "export/weights.npz":
            assert (mounted / export).read_bytes() == smtool("cat", model, export).data


def test_every_tensor_keeps_a_place_of_its_own(tmp_path):
    names = ["a.b", "a/b", "a", "a.shape", "a.npy", "a..b", "a.", ".a", "a.-b", "a/.b", "a./b", "..",
             ".".join("x" * 120)]
    model = write_safetensors(tmp_path / "m.safetensors", {name: [n] for n, name in enumerate(names)})
    with mount(model, options="nest") as mounted:
        paths = column(mounted / "variables.tsv")
        assert sorted(np.load(mounted / f"npy/{path}.npy")[0] for path in paths) == list(range(len(names)))
        assert all((mounted / f"variables/{path}/shape").read_text() == "[1]\n" for path in paths)
        assert not any(part.startswith((".", "-")) for path in paths for part in path.split("/"))
