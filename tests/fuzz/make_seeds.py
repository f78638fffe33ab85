#!/usr/bin/python3
"""Usage: make_seeds.py TARGET FOLDER

Fills the folder with a target's finds, and with seeds made from the fixtures.
"""
import json
import os
import re
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
sys.dont_write_bytecode = True
sys.path.insert(0, str(HERE.parent))
import command_seeds  # noqa: E402
import keras_seeds  # noqa: E402
from support import archives, dcp, gguf, graph, hub, orbax, signatures, snappy  # noqa: E402
from support import tflite, torch_file, wire  # noqa: E402

FIXTURES = Path(os.environ.get("SMFS_FIXTURES", HERE.parent / "fixtures"))
FILE_NAMES = re.findall(r'"(.+)"', (HERE / "file_names.inc").read_text())
TABLE_MAGIC = bytes.fromhex("57fb808b247547db")
FOOTER_SIZE = 48
NO_VERIFY, REPAIR_CHECKSUMS, REPAIR_SIZES, SMALL_BLOCKS, SNAPPY = 1, 2, 4, 8, 16

Seeds = Iterator[tuple[str, bytes]]
Files = dict[str, bytes]


def varints(data: bytes, count: int) -> tuple[list[int], bytes]:
    """The leading numbers, and what follows them."""
    numbers = []
    for _ in range(count):
        size = next(index for index, byte in enumerate(data) if byte < 0x80) + 1
        numbers.append(sum((byte & 0x7F) << 7 * index for index, byte in enumerate(data[:size])))
        data = data[size:]
    return numbers, data


def block_at(table: bytes, handle: bytes) -> bytes:
    (offset, size), _ = varints(handle, 2)
    return table[offset:offset + size]


def block_entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    rest = block[:-4 * (int.from_bytes(block[-4:], "little") + 1)]
    key = b""
    while rest:
        (shared, fresh, size), rest = varints(rest, 3)
        key = key[:shared] + rest[:fresh]
        yield key, rest[fresh:fresh + size]
        rest = rest[fresh + size:]


def data_blocks(table: bytes) -> list[bytes]:
    _, index_handle = varints(table[-FOOTER_SIZE:], 2)
    return [block_at(table, handle) for _, handle in block_entries(block_at(table, index_handle))]


def snappy_table(block: bytes) -> bytes:
    """One compressed block. The target repairs its checksums."""
    first = snappy.compress(block)
    handle = wire.varint(0) + wire.varint(len(first))
    index = bytes((0, 1, len(handle))) + b"\xff" + handle + bytes(4)
    footer = bytes(2) + wire.varint(len(first) + 5) + wire.varint(len(index))
    return first + b"\1" + bytes(4) + index + bytes(5) + footer.ljust(40, b"\0") + TABLE_MAGIC


def files_matching(*patterns: str) -> Seeds:
    for pattern in patterns:
        for path in sorted(FIXTURES.glob(f"*/**/{pattern}")):
            if path.is_file():
                yield "-".join(path.relative_to(FIXTURES).parts), path.read_bytes()


def tables() -> Seeds:
    for name, content in files_matching("*"):
        if content.endswith(TABLE_MAGIC):
            yield name, content
            yield f"{name}-snappy", snappy_table(data_blocks(content)[0])


def models() -> Iterator[tuple[str, Files]]:
    """Each fixture's files, with every checkpoint renamed to the prefix `model`."""
    for folder in sorted(filter(Path.is_dir, FIXTURES.iterdir())):
        files = {}
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            name = re.sub(r"^\d+/", "", str(path.relative_to(folder)))
            name = re.sub(r"^(model\.ckpt|ckpt|test)(-\d{1,4}\b)?", "model", name)
            if name in FILE_NAMES:
                files[name] = path.read_bytes()
        if "checkpoint" in files and "export.meta" not in files:
            files["checkpoint"] = b'model_checkpoint_path: "model"\n'
        if files.keys() - {"external.data"}:
            yield folder.name, files


def encode_folder(files: Files, flags: int, *, as_entries: bool = True) -> bytes:
    """See folder.h."""
    def encode(name: str, content: bytes) -> bytes:
        head = wire.integer(1, FILE_NAMES.index(name))
        if not as_entries or not content.endswith(TABLE_MAGIC):
            return head + wire.delimited(2, content)
        entries = dict(entry for block in data_blocks(content) for entry in block_entries(block))
        return head + wire.mapping(3, entries)

    return wire.integer(1, flags) + wire.repeated(2, (encode(*file) for file in files.items()))


def checkpoints(pattern: str) -> Seeds:
    for name, files in models():
        renamed = {re.sub(r"^(variables/variables|export)", "model", file): files[file] for file in files}
        chosen = {file: renamed[file] for file in renamed if re.fullmatch(pattern, file)}
        if chosen:
            yield f"{name}-as-stored", encode_folder(chosen, NO_VERIFY, as_entries=False)
            yield f"{name}-repaired", encode_folder(chosen, REPAIR_CHECKSUMS | REPAIR_SIZES)
            yield f"{name}-snappy", encode_folder(chosen, SMALL_BLOCKS | SNAPPY)


def whole_models() -> Seeds:
    for name, files in models():
        yield f"{name}-repaired", encode_folder(files, REPAIR_CHECKSUMS | REPAIR_SIZES)
        yield f"{name}-unverified", encode_folder(files, NO_VERIFY)


def texts() -> Seeds:
    """Also each node alone, since short inputs are fuzzed much faster."""
    for name, content in files_matching("*.pbtxt"):
        yield name, content
        for number, node in enumerate(re.finditer(rb"^( *)node \{$.*?^\1\}$", content, re.M | re.S)):
            yield f"{name}-node-{number}", node[0]


def packed(pattern: str) -> Seeds:
    files = {"a/b": b"text\n" * 1000, "./a/c": bytes(range(256)), "d" * 90 + "/" + "é" * 20: b""}
    links = [archives.tar_entry("hard", tarfile.LNKTYPE, "a/b"),
             archives.tar_entry("a/soft", tarfile.SYMTYPE, "../" + "d" * 90 + "/" + "é" * 20)]
    kinds = {kind: pack(files) for kind, pack in archives.PACKERS.items()}
    kinds |= {"tar-links": archives.tar_of(files, *links), "file.gz": archives.gzip_of(files["a/b"])}
    kinds["tar-sparse"] = archives.sparse_tar_of("holes", b"12345678", "10,4,900,4", 2000)
    kinds["tar-sparse-1.0"] = archives.sparse_tar_of("holes", b"1\n9\n4\n".ljust(512, b"\0") + b"1234", "0,0",
                                                     99).replace(b"map=0,0", b"major=1")
    yield from ((kind, content) for kind, content in kinds.items() if re.fullmatch(pattern, kind))


def models_with_layers(suffix: str) -> Seeds:
    """Their recurrent cells, attentions and normalizations are spelled out."""
    for path in sorted(FIXTURES.glob("uses-*.tar.xz")):
        with tarfile.open(path) as archive:
            for member in archive:
                content = archive.extractfile(member)
                if content and member.name.endswith(suffix):
                    yield member.name, content.read()


def tflite_models() -> Seeds:
    yield from models_with_layers(".tflite")
    for name, content in files_matching("*.tflite"):
        yield name, content
    yield "rare-parts", tflite.rare_parts() + archives.zip_of({"labels.txt": b"cat\n"})


def tfjs_models() -> Seeds:
    """With all weights in one group; see targets/tfjs.c."""
    for path in sorted(FIXTURES.glob("tfjs/*/*.json")):
        document = json.loads(path.read_bytes())
        groups = document if isinstance(document, list) else document.get("weightsManifest")
        if groups:
            data = b"".join((path.parent / name).read_bytes() for group in groups for name in group["paths"])
            weights = [entry for group in groups for entry in group["weights"]]
            groups[:] = [{"paths": ["shard1", "shard2", "shard3"], "weights": weights}]
            yield path.parent.name, json.dumps(document, separators=(",", ":")).encode() + b"\0" + data


def orbax_items() -> Seeds:
    array = np.arange(12, dtype=np.float32).reshape(3, 4)
    items = {"zarr2": orbax.zarr2("w", array, [4, 2]),
             "plain": orbax.zarr2("w", array, [3, 3], compressor=None),
             "zarr3": orbax.zarr3("w", array, [2, 2], [4, 4], separator=".")}
    step = (FIXTURES / "orbax/small-files/_CHECKPOINT_METADATA").read_bytes()
    for name, values in items.items():
        for stores_zeros in False, True:
            tree = orbax.tree_metadata(values, store_array_data_equal_to_fill_value=stores_zeros)
            files = values | {"_METADATA": tree, "_CHECKPOINT_METADATA": step}
            yield f"{name}-{stores_zeros}", encode_folder(files, NO_VERIFY)
    leaf = {"key_metadata": [{"key": "note"}], "value_metadata": {"value_type": "string"}}
    tree = json.dumps({"tree_metadata": {"note": leaf}}).encode()
    yield "string", encode_folder({"_METADATA": tree, "_strings.json": b'{"note": "text"}'}, 0)
    old = FIXTURES / "orbax/small-old"
    yield "old", encode_folder(archives.files_of(old), 0)


def orbax_databases() -> Seeds:
    """See targets/ocdbt.c."""
    values = dict(sorted(orbax.zarr2("w", np.arange(4, dtype=np.int8), [2], compressor=None).items()))
    bodies = [orbax.manifest(1, "shard1", 530, older=1), orbax.interior(1, "shard2", 530),
              orbax.leaf(values, {"w/1": "shard1"})]
    yield "two-levels", b"".join(body.ljust(512, b"\0") for body in bodies)


def members_matching(pattern: str, suffix: str) -> Seeds:
    for path in filter(zipfile.is_zipfile, sorted(FIXTURES.glob(pattern))):
        with zipfile.ZipFile(path) as archive:
            for number, member in enumerate(archive.infolist()):
                if member.filename.endswith(suffix) and member.CRC:  # zipfile reads none without one
                    yield f"{path.name}-{number}", archive.read(member)


def sharded_models() -> Seeds:
    """See targets/shard_index.c."""
    index = json.dumps({"metadata": {"total_size": 30}, "weight_map": {"w": "shard1", "b": "shard2"}})
    for name, content in files_matching("small.safetensors", "small-old.pt"):
        yield name, index.encode() + b"\0" + content


def hub_folders() -> Seeds:
    """See targets/hub_folder.c."""
    tokenizer = {"added_tokens": [{"id": 12}], "model": {"vocab": {"a": 0}, "merges": [["a", "b"]]}}
    blocks = {"quant_method": "fp8", "weight_block_size": [2, 4]}
    scaled = {"fc.weight": ("F8_E4M3", np.ones((3, 6), np.uint8)),
              "fc.weight_scale_inv": np.ones((2, 2), "f")}
    packed = {"fc.qweight": np.ones((2, 2), np.int32), "fc.scales": np.ones(2, np.float16)}
    models = {"plain": (hub.CONFIG, hub.llama()), "packed": (hub.CONFIG, packed),
              "pipeline": ({"_class_name": "ToyPipeline", "unet": ["diffusers", "UNet2DModel"]}, packed),
              "scaled": ({"text_config": hub.CONFIG, "quantization_config": blocks} | hub.CONFIG, scaled)}
    for name, (config, arrays) in models.items():
        with tempfile.NamedTemporaryFile() as file:
            weights = hub.write_typed(Path(file.name), arrays).read_bytes()
        yield name, b"\0".join([json.dumps(config).encode(), json.dumps(tokenizer).encode(), weights])


def layers_to_port() -> Files:
    """As TensorFlow.js saves them, since no checksum then guards the config."""
    window = {"kernel_size": [2], "strides": [2], "padding": "same", "dilation_rate": [1], "filters": 2}
    cell = {"activation": "tanh", "recurrent_activation": "sigmoid", "reset_after": True, "units": 2,
            "return_sequences": True}
    heads = {f"{part}/kernel": [2, 2, 1] for part in ("query", "key", "value")}
    layers = [("Conv1D", window | {"batch_input_shape": [None, 6, 3]}, {"kernel": [2, 3, 2], "bias": [2]}),
              ("Conv1DTranspose", window | {"output_padding": 1}, {"kernel": [2, 2, 2]}),
              ("GRU", cell, {"kernel": [2, 6], "recurrent_kernel": [2, 6], "bias": [2, 6]}),
              ("MultiHeadAttention", {}, heads | {"attention_output/kernel": [2, 1, 2]}),
              ("LayerNormalization", {"axis": [2], "epsilon": 0.1}, {"gamma": [2]}),
              ("SeparableConv1D", window, {"depthwise_kernel": [2, 2, 1], "pointwise_kernel": [1, 2, 2]}),
              ("Flatten", {}, {}), ("PReLU", {}, {"alpha": [6]}),
              ("BatchNormalization", {}, {"moving_mean": [6], "moving_variance": [6]}),
              ("Dense", {"units": 2}, {"kernel": [6, 2], "bias": [2]}),
              ("Embedding", {"input_dim": 3, "output_dim": 2}, {"embeddings": [3, 2]})]
    config = [{"class_name": name, "config": settings | {"name": name}} for name, settings, _ in layers]
    weights = [{"name": f"{name}/{weight}", "shape": shape, "dtype": "float32"}
               for name, _, shapes in layers for weight, shape in shapes.items()]
    document = {"modelTopology": {"class_name": "Sequential", "config": {"layers": config}},
                "weightsManifest": [{"paths": ["shard1"], "weights": weights}]}
    return {"model": json.dumps(document).encode(),
            "shard1": np.ones(sum(np.prod(weight["shape"]) for weight in weights), "f").tobytes()}


def computed_models() -> Seeds:
    """See targets/computed.c."""
    with tarfile.open(FIXTURES / "adapters.tar.xz") as archive:
        files = {member.name: file.read() for member in archive if (file := archive.extractfile(member))}
    for name in sorted(path.split("/")[0] for path in files if path.endswith("adapter_config.json")):
        base = json.loads(files[f"{name}/adapter_config.json"])["base_model_name_or_path"]
        places = {file: file.replace("lora", name) if "/" in file else f"{base}/{file}"
                  for file in FILE_NAMES}
        yield name, encode_folder({file: files[path] for file, path in places.items() if path in files}, 0)
    yield "layers", encode_folder(layers_to_port(), 0)
    for name, graph_def in models_with_layers(".pb"):
        yield name.replace("/", "-"), encode_folder({"model": graph_def}, 0)


def gguf_files() -> Seeds:
    yield from files_matching("small*.gguf")
    yield "split", b"".join(content for _, content in files_matching("small-*-of-*.gguf"))
    with tempfile.NamedTemporaryFile() as file:
        for name, kind in json.loads((FIXTURES / "gguf/expected.json").read_text())["types"].items():
            blocks = gguf.seeded_blocks(name, kind["bytes"])[:2 * kind["bytes"]]
            tensor = gguf.Tensor(kind["number"], [2, kind["elements"]], blocks)
            model = gguf.write_gguf(Path(file.name), {"blk.0.attn_q.weight": tensor}, gguf.settings("llama"))
            yield name, model.read_bytes()


def without_checksums(zips: bytes) -> bytes:
    """A CRC-32 of 0 is not verified, so that changes reach the pickle."""
    return re.sub(rb"(PK\x01\x02.{12}).{4}", rb"\1\0\0\0\0", zips, flags=re.S)


def pytorch_files() -> Seeds:
    for name, content in files_matching("*.pt", "*.pt2"):
        yield name, without_checksums(content)
    with tempfile.NamedTemporaryFile() as file:
        yield "tar", torch_file.write_tar(Path(file.name), {"w": np.ones((2, 3)).T}).read_bytes()


def distributed_checkpoints() -> Seeds:
    """Also small ones that are compressed, and that have metadata for each rank."""
    saves = {folder.name: {path.name: path.read_bytes() for path in folder.iterdir()}
             for folder in filter(Path.is_dir, FIXTURES.glob("dcp/*"))}
    for name, is_compressed in ("each-rank", False), ("raw-zstd", True):
        save = dcp.Save(paths={"w": ("layers", 1, "w")}, is_compressed=is_compressed)
        save.tensor("w", np.ones((2, 3)), dcp.grid((0, 2), (0, 1, 3)), order="F")
        save.value("step", torch_file.zip_of((1, "a")))
        saves[name] = {file: bytes(content) for file, content in save.files.items()}
        saves[name] |= dict.fromkeys(["__0.metadata", "__1.metadata"], save.metadata())
    for name, files in saves.items():
        known = {file: without_checksums(files[file]) for file in files if file in FILE_NAMES}
        yield name, encode_folder(known, 0)


def signature_graphs() -> Seeds:
    """Also small ones with what the fixtures lack: loops and branches of both kinds, recursion, parsing."""
    node, named = graph.node, graph.attr_function
    functions = [
        signatures.body("f", "v w",
                        [node("n", "If", ["v", "w", "w"], then_branch=named("g"), else_branch=named("f"))],
                        "n:output:0", "w"),
        signatures.body("g", "v w",
                        [node("n", "ReadVariableOp", ["w"]), signatures.call("c", "g", "v", "^n")],
                        "c:output:0")]
    graphs = {
        "while": [signatures.handle("w"), node("y", "While", ["x", "w"], cond=named("g"), body=named("f"))],
        "tf1-loop": [node("in", "Enter", ["x"]), node("m", "Merge", ["in", "next"]),
                     node("go", "LoopCond", ["m"]),
                     node("s", "Switch", ["m", "go"]), node("next", "NextIteration", ["s:1"]),
                     node("y", "Exit", ["s"])],
        "example": [*signatures.parser("p", "x", fixed={"a": ("string", [2], True)}, varlen={"b": "int64"}),
                    node("bytes", "DecodeBase64", ["p:3"]), node("y", "DecodePng", ["bytes"])],
    }
    yield from files_matching("saved_model.pb")
    with tempfile.TemporaryDirectory() as folder:
        for name, nodes in graphs.items():
            base = signatures.write_model(Path(folder), nodes, functions, inputs={"x": signatures.STRINGS})
            yield name, (base / "1/saved_model.pb").read_bytes()


def commands(cases: Callable[[Path], Iterator[command_seeds.Case]]) -> Seeds:
    layers = layers_to_port()
    layers["other"] = layers["model"].replace(b'"epsilon": 0.1', b'"epsilon": 0.2')
    for case in *cases(FIXTURES), command_seeds.Case("layers", layers):
        known = {file: content for file, content in case.files.items() if file in FILE_NAMES}
        yield case.name, encode_folder(known, case.flags) + wire.nonempty(3, case.notes)


SEEDS: dict[str, Callable[[], Seeds]] = {
    "zip": lambda: packed(r"zip.*"),
    "tar": lambda: packed(r"tar(-.*)?"),
    "gzip": lambda: packed(r".*\.gz.*"),
    "table": tables,
    "bundle": lambda: checkpoints(r"model\.(index|data-.*)"),
    "v1": lambda: checkpoints(r"model(-.*)?"),
    "wire": lambda: files_matching("*model.pb", "*.meta"),
    "text_format": texts,
    "state_file": lambda: files_matching("checkpoint"),
    "tfrecord": lambda: files_matching("tf_serving_warmup_requests"),
    "model": whole_models,
    "signatures": signature_graphs,
    "safetensors": lambda: files_matching("*.safetensors"),
    "shard_index": sharded_models,
    "hub_folder": hub_folders,
    "gguf": gguf_files,
    "computed": computed_models,
    "diff": lambda: commands(command_seeds.comparisons),
    "match": lambda: commands(command_seeds.conversions),
    "edit": lambda: commands(command_seeds.edits),
    "npy": lambda: members_matching("numpy/*.npz", ".npy"),
    "pickle": lambda: members_matching("pytorch/*.pt", ".pkl"),
    "pytorch": pytorch_files,
    "pickle_records": lambda: files_matching(".metadata"),
    "dcp": distributed_checkpoints,
    "tflite": tflite_models,
    "onnx": lambda: [*files_matching("*.onnx"), *models_with_layers(".onnx")],
    "tfjs": tfjs_models,
    "orbax": orbax_items,
    "ocdbt": orbax_databases,
    "keras_config": lambda: keras_seeds.configs(FIXTURES),
    "hdf5_listing": keras_seeds.listings,
}


def main() -> None:
    if len(sys.argv) != 3 or sys.argv[1] not in SEEDS:
        sys.exit(f"usage: {sys.argv[0]} {'|'.join(SEEDS)} FOLDER")
    target, folder = sys.argv[1], Path(sys.argv[2])
    seeds = dict(SEEDS[target]())
    if not seeds:
        sys.exit(f"{FIXTURES} has no fixtures for {target}")
    seeds |= {f"find-{path.name}": path.read_bytes() for path in HERE.glob(f"finds/{target}/*")}
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in seeds.items():
        (folder / name).write_bytes(content)


if __name__ == "__main__":
    main()
