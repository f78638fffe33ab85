"""A model of each format that has checksums: sound, with one bit flipped, and saved with that flip.

The files that differ between the first and the last are the views of the flipped element.
"""
import io
import json
import re
import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import h5py  # type: ignore
import numpy as np
from numpy.typing import NDArray

from . import archives, dcp, gguf, graph, hub, onnx, orbax, saved_model, tflite
from .archives import files_of, write
from .arrays import write_safetensors
from .bundle import Bundle, write_bundle
from .keras import hdf5_of, layer, sequential, write_keras
from .programs import smtool
from .slices import grid
from .torch_file import storage, view, write_state_dict, write_stream
from .tree_reading import numpy_save
from .v1 import write_v1

Array = NDArray[np.float32]
Writer = Callable[[Path, Array], Path]

MARK = np.float32(0.7531)
FLIPPED = (MARK.view(np.uint32) ^ np.uint32(1 << 30)).view(np.float32)  # 2.56e38
SHOWS_FLIP = re.compile(rb"\d\.\d+e\+?3[4-9]|" + re.escape(FLIPPED.tobytes()))
NAMES_DAMAGE = re.compile("checksum|is damaged:")
GOOD = np.float32([[1, 2], [3, 4]]) / 8


def values_with(element: np.float32, rows: int) -> Array:
    values = np.random.default_rng(1).uniform(-0.5, 0.5, (rows, 32)).astype(np.float32)
    values[-1, -1] = element
    return values


def kernels(bad: Array) -> dict[str, Array]:
    return {"bad/kernel": bad, "good/kernel": GOOD}


def weights(bad: Array) -> dict[str, Array]:
    return {"bad.weight": bad, "good.weight": GOOD}


def zip_of(files: archives.Files, method: int = zipfile.ZIP_DEFLATED) -> bytes:
    """At level 0 the values stay as they are, so that a flip leaves a valid stream."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method, compresslevel=0) as archive:
        for name, member in files.items():
            archive.writestr(name, member)
    return content.getvalue()


def partitioned(folder: Path, bad: Array) -> Path:
    bundle = Bundle(folder / "m", shards=2)
    bundle.add_sliced("bad/kernel", bad, grid(bad.shape, {1: [8]}))
    bundle.add("good/kernel", GOOD)
    return bundle.write()


def served(folder: Path, bad: Array) -> Path:
    nodes = [graph.variable(name, "float32", array.shape) for name, array in kernels(bad).items()]
    meta_graph = saved_model.meta_graph(graph.graph_def(nodes), saver=saved_model.saver_def())
    return saved_model.write_saved_model(folder / "m", meta_graph, variables=kernels(bad))


def npz(method: int) -> Writer:
    return lambda folder, bad: write(folder / "m.npz", zip_of(
        {f"{name}.npy": numpy_save(array) for name, array in weights(bad).items()}, method))


def keras(folder: Path, bad: Array) -> Path:
    config = sequential(*(layer("Dense", name, use_bias=False) for name in ("bad", "good")))
    arrays = {"layers/dense/vars/0": bad, "layers/dense_1/vars/0": GOOD}
    return write_keras(folder / "m.keras", config, arrays)


def hdf5(**filters: Any) -> Writer:
    def write_chunked(folder: Path, bad: Array) -> Path:
        with h5py.File(folder / "m.h5", "w") as file:
            for name, array in kernels(bad).items():
                file.create_dataset(name, data=array, chunks=(len(array) // 2, 2), **filters)
        return folder / "m.h5"
    return write_chunked


def distributed(**options: bool) -> Writer:
    def write_save(folder: Path, bad: Array) -> Path:
        save = dcp.Save(**options).tensor("bad.weight", bad, dcp.grid((0, len(bad)), (0, 8, 32)))
        return save.tensor("good.weight", GOOD).write(folder / "m")
    return write_save


def ocdbt(folder: Path, bad: Array) -> Path:
    """Only what lies within a node of the index has a checksum."""
    values = orbax.zarr2("bad", bad, bad.shape) | orbax.zarr2("good", GOOD, GOOD.shape)
    write(folder / "m/_METADATA", orbax.tree_metadata(values, use_ocdbt=True))
    return orbax.write_root(folder / "m", orbax.leaf(dict(sorted(values.items())), {}))


def frozen(folder: Path, bad: Array) -> Path:
    nodes = [graph.placeholder("x"), graph.const("bad/kernel", bad), graph.const("good/kernel", GOOD),
             graph.node("h", "MatMul", ["x", "bad/kernel"]), graph.node("y", "MatMul", ["h", "good/kernel"])]
    return write(folder / "m.pb", graph.graph_def(nodes))


def network(folder: Path, bad: Array) -> Path:
    nodes = [onnx.node("MatMul", ["x", "bad.weight"], "h"), onnx.node("MatMul", ["h", "good.weight"], "y")]
    return onnx.write_network(folder / "m.onnx", nodes, **weights(bad))


def flipped_scale(folder: Path, bad: Array) -> Path:
    scales = tflite.channels(np.abs(bad[-1]).tolist(), [0] * 32)
    return write(folder / "m.tflite", tflite.model(
        [tflite.tensor("bad.weight", "int8", [32, 2], bytes([1] * 64), quantization=scales)], inputs=[0]))


def blocks(folder: Path, bad: Array) -> Path:
    data = b"".join(np.float16(0.5).tobytes() + row.tobytes() for row in bad.reshape(-1, 8))
    return gguf.write_gguf(folder / "m.gguf", {"bad.weight": gguf.Tensor(gguf.Q8_0, (len(bad), 128), data)})


def tfjs(folder: Path, bad: Array) -> Path:
    entries = [{"name": name, "shape": array.shape, "dtype": "float32"}
               for name, array in kernels(bad).items()]
    write(folder / "shard", bad.tobytes() + GOOD.tobytes())
    return write(folder / "model.json", json.dumps([{"paths": ["shard"], "weights": entries}]).encode())


def old_pytorch(folder: Path, bad: Array) -> Path:
    flat = bad.ravel()
    return write_stream(folder / "m.pt", {"bad.weight": view(storage("0", flat), 0, bad.shape, (32, 1))},
                        {"0": flat})


WITH_CHECKSUMS: dict[str, Writer] = {
    "bundle": lambda folder, bad: write_bundle(folder / "m", kernels(bad)),
    "partitioned": partitioned,
    "v1": lambda folder, bad: write_v1(folder / "m.ckpt", kernels(bad))[0],
    "saved-model": served,
    "npz": npz(zipfile.ZIP_STORED),
    "npz-deflated": npz(zipfile.ZIP_DEFLATED),
    "keras": keras,
    "pytorch": lambda folder, bad: write_state_dict(folder / "m.pt", weights(bad)),
    "dcp": distributed(),
    "dcp-zstd": distributed(is_compressed=True),
    "hdf5-fletcher32": hdf5(fletcher32=True),
    "hdf5-gzip": hdf5(compression="gzip", compression_opts=0),
    "ocdbt": ocdbt,
}

WITHOUT_CHECKSUMS: dict[str, Writer] = {
    "safetensors": lambda folder, bad: write_safetensors(folder / "m.safetensors", weights(bad)),
    "hub": lambda folder, bad: hub.write_model(folder, arrays=hub.llama() | {"bad.weight": bad}),
    "npy": lambda folder, bad: write(folder / "m.npy", numpy_save(bad)),
    "hdf5": lambda folder, bad: write(folder / "m.h5", hdf5_of(kernels(bad))),
    "old-pytorch": old_pytorch,
    "zarr": lambda folder, bad: orbax.write_files(folder, orbax.zarr3("bad", bad, [2, 8], [4, 16])),
    "frozen": frozen,
    "onnx": network,
    "tflite": flipped_scale,
    "gguf": blocks,
    "tfjs": tfjs,
}

PACKERS: dict[str, Callable[[archives.Files], bytes]] = {
    "zip": lambda files: zip_of(files, zipfile.ZIP_STORED),
    "deflated.zip": zip_of,
    "tar.gz": lambda files: archives.gzip_of(archives.tar_of(files), level=0),
    "tar": archives.tar_of,
}


def packed(writer: Writer, kind: str) -> Writer:
    def write_archive(folder: Path, bad: Array) -> Path:
        loose = folder / "loose"
        loose.mkdir()
        writer(loose, bad)
        content = PACKERS[kind](files_of(loose))
        shutil.rmtree(loose)
        return write(folder / f"m.{kind}", content)
    return write_archive


OTHER_PACKINGS = [("safetensors", "deflated.zip"), ("safetensors", "tar.gz"), ("saved-model", "tar.gz"),
                  ("saved-model", "zip"), ("bundle", "tar")]
WRITERS = (WITH_CHECKSUMS
           | {f"{name}-in-zip": packed(writer, "zip") for name, writer in WITHOUT_CHECKSUMS.items()}
           | {f"{name}-in-{kind}": packed((WITH_CHECKSUMS | WITHOUT_CHECKSUMS)[name], kind)
              for name, kind in OTHER_PACKINGS})


class Specimen(NamedTuple):
    """The three are the steps 1, 2 and 3 of a run."""
    run: Path
    sound: Path
    damaged: Path
    resaved: Path


def write_specimen(run: Path, writer: Writer, rows: int = 4) -> Specimen:
    models = []
    for step, element in enumerate([MARK, MARK, FLIPPED], 1):
        (run / str(step)).mkdir(parents=True)
        models.append(writer(run / str(step), values_with(element, rows)))
    (name, content), = ((name, content) for name, content in files_of(run / "2").items()
                        if MARK.tobytes() in content)
    before, _, after = content.rpartition(MARK.tobytes())
    write(run / "2" / name, before + FLIPPED.tobytes() + after)
    return Specimen(run, *models)


def tree_of(model: Path, copy: Path) -> dict[str, bytes]:
    """Without the path of the model's step."""
    smtool("cp", model, ".", copy)
    step = next(folder for folder in (model, *model.parents) if folder.name.isdigit())
    return {name: content.replace(bytes(step), b"") for name, content in files_of(copy).items()}


def views_of_flip(specimen: Specimen, scratch: Path) -> list[str]:
    """Each file that the flipped element has a part in. variables.tsv has only its checksum."""
    sound = tree_of(specimen.sound, scratch / "sound")
    resaved = tree_of(specimen.resaved, scratch / "resaved")
    assert sound.keys() == resaved.keys()
    return [name for name in sound if sound[name] != resaved[name] and name != "variables.tsv"]
