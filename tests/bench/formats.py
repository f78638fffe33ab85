"""Jobs on the other formats, each against that format's own tools."""
import json
import re
from collections.abc import Iterator
from pathlib import Path

from support.mount import Mount

from . import answers
from .context import Context
from .measure import SMTOOL, command, in_scratch, mount_and, require
from .report import Row
from .sizes import TUNED, Size, key


def keras_summary(context: Context) -> Iterator[Row]:
    def read_both(tree: Mount) -> str:
        require("dense_1" in (tree / "summary.txt").read_text(), "the summary shows no layers")
        return (tree / "layers.tsv").read_text()

    def parameters(table: str) -> dict[str, int]:
        return {row["name"]: int(row["parameters"]) for row in answers.rows(table) if row["class"] == "Dense"}

    size = context.sizes.square
    model = context.workloads.written_by(context.tensorflow, "keras_zip", size) / "model.keras"
    ours, peer = context.compare(
        lambda: mount_and(read_both, model).read(parameters),
        lambda: context.tensorflow.task("keras_summary", model),
        expect={f"dense_{number}" if number else "dense": size.elements for number in range(size.tensors)})
    yield Row(f"Mount and read summary.txt and layers.tsv, {size.data} .keras", ours.seconds,
              "keras.saving.load_model and summary", peer.seconds)


def hdf5_list(context: Context) -> Iterator[Row]:
    count = context.sizes.datasets
    model = context.workloads.written_by(context.tensorflow, "hdf5", Size(count)) / "model.h5"
    ours, peer = context.compare(lambda: command(SMTOOL, "cat", model, "shapes.tsv").read(answers.shapes),
                                 lambda: context.tensorflow.task("list_datasets", model),
                                 expect={key(number): [4, 4] for number in range(count)})
    yield Row(f"smtool cat of shapes.tsv, {count:,} HDF5 datasets", ours.seconds,
              "h5py visititems", peer.seconds)


def hdf5_diff(context: Context) -> Iterator[Row]:
    models = [context.workloads.large(name) / "model.h5" for name in ("hdf5", "tuned_hdf5")]
    ours, peer = context.compare(
        lambda: command(SMTOOL, "diff", "--json", *models, status=1).read(answers.changed_tensors),
        lambda: command("h5diff", *models, status=1).read(re.compile(r"dataset: </(.*?)>").findall),
        expect=[key(TUNED)])
    yield Row(f"smtool diff, 2 x {context.sizes.large.data} .h5", ours.seconds, "h5diff", peer.seconds)


def convert(context: Context) -> Iterator[Row]:
    def contents(out: Path) -> object:
        return answers.safetensors_contents(out / name)

    size, name = context.sizes.large, "model.safetensors"
    model = context.workloads.written_by(context.torch, "state_dict", size) / "model.pt"
    ours, peer = context.compare(
        lambda: in_scratch(context.tmpfs, lambda out: command(SMTOOL, "edit", model, out / name), contents),
        lambda: in_scratch(context.tmpfs, lambda out: context.torch.task("convert", model, out / name),
                           contents))
    yield Row(f"smtool edit, {size.data} from PyTorch to safetensors on tmpfs", ours.seconds,
              "torch.load and save_file", peer.seconds)


def match(context: Context) -> Iterator[Row]:
    def exact_pairs(output: str) -> dict[str, str]:
        return {weight["a"]: ",".join(weight["b"]) for weight in json.loads(output)["weights"]
                if weight["verdict"] == "exact" and weight["axes"] == [1, 0]}

    models = [context.workloads.large(name) / "model.safetensors"
              for name in ("safetensors_file", "transposed_safetensors")]
    pairs = {key(number): f"net.{number}.weight" for number in range(context.sizes.large.tensors)}
    ours, peer = context.compare(
        lambda: command(SMTOOL, "match", "--json", *models).read(exact_pairs),
        lambda: context.tensorflow.task("match_transposed", *models, *map("=".join, pairs.items())),
        expect=pairs)
    yield Row(f"smtool match, {context.sizes.large.data} transposed", ours.seconds,
              "NumPy, told the pairs", peer.seconds)


def match_fine_tune(context: Context) -> Iterator[Row]:
    def differing(output: str) -> int:
        return sum(weight["verdict"] == "differs" for weight in json.loads(output)["weights"])

    def changed(output: str) -> int:
        return len(answers.changed_tensors(output))

    for blocks in 100, 200:
        models = context.workloads.fine_tune(blocks)
        ours, peer = context.compare(
            lambda: command(SMTOOL, "match", "--json", *models, status=1).read(differing),
            lambda: command(SMTOOL, "diff", "--json", *models, status=1).read(changed), expect=5 * blocks)
        yield Row(f"smtool match of a fine-tune, {models[0].stat().st_size / 1e6:.0f} MB with {blocks} batch "
                  "normalizations", ours.seconds, "smtool diff", peer.seconds)


def outline(context: Context) -> Iterator[Row]:
    experts = max(context.sizes.counts[1] // 400, 2)
    model = context.workloads.experts(67, experts)
    ours, = context.compare(
        lambda: command(SMTOOL, "cat", model, "outline.txt").read(lambda text: text.count("\n")), expect=1)
    yield Row(f"smtool cat of outline.txt, {67 * experts * 3:,} tensors of experts", ours.seconds)


def untar(context: Context) -> Iterator[Row]:
    archive = context.workloads.large("tar_gz") / "model.tar.gz"
    ours, peer = context.compare(
        lambda: in_scratch(context.tmpfs, lambda out: command(SMTOOL, "cp", archive, "npy", out),
                           answers.checksum_of_data),
        lambda: in_scratch(context.tmpfs, lambda out: command("tar", "xzf", archive, "-C", out),
                           answers.checksum_of_data))
    yield Row(f"smtool cp of npy/ out of a {context.sizes.large.data} tar.gz, to tmpfs", ours.seconds,
              "tar xzf", peer.seconds)


JOBS = (keras_summary, hdf5_list, hdf5_diff, convert, match, match_fine_tune, outline, untar)
