"""Jobs on the other formats, each against that format's own tools."""
import json
import re
from collections.abc import Iterator
from pathlib import Path

from support.mount import Mount

from . import answers
from .context import Context
from .measure import (SMTOOL, Sample, command, command_with_memory, in_scratch, merely_write, mount_and,
                      require)
from .report import Row, memory_row
from .sizes import TUNED, Size, key

WRITTEN = "model.safetensors"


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


def _written_contents(out: Path) -> object:
    return answers.safetensors_contents(out / WRITTEN)


def _edit_to_safetensors(context: Context, model: Path) -> Sample:
    return in_scratch(context.tmpfs, lambda out: command_with_memory(SMTOOL, "edit", model, out / WRITTEN),
                      _written_contents)


def convert(context: Context) -> Iterator[Row]:
    size = context.sizes.large
    model = context.workloads.written_by(context.torch, "state_dict", size) / "model.pt"
    ours, peer = context.compare(
        lambda: _edit_to_safetensors(context, model),
        lambda: in_scratch(context.tmpfs, lambda out: context.torch.task("convert", model, out / WRITTEN),
                           _written_contents))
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


def _copy_npy(context: Context, model: Path) -> Sample:
    return in_scratch(context.tmpfs, lambda out: command_with_memory(SMTOOL, "cp", model, "npy", out),
                      answers.checksum_of_data)


def untar(context: Context) -> Iterator[Row]:
    archive = context.workloads.large("tar_gz") / "model.tar.gz"
    ours, peer = context.compare(
        lambda: _copy_npy(context, archive),
        lambda: in_scratch(context.tmpfs, lambda out: command("tar", "xzf", archive, "-C", out),
                           answers.checksum_of_data))
    yield Row(f"smtool cp of npy/ out of a {context.sizes.large.data} tar.gz, to tmpfs", ours.seconds,
              "tar xzf", peer.seconds)
    yield memory_row(ours.peak_memory)


def dequantize(context: Context) -> Iterator[Row]:
    def peer(task: str, *arguments: object) -> Sample:
        return in_scratch(context.tmpfs, lambda out: context.torch.task(task, model, out, *arguments),
                          answers.checksum_of_data)

    size = context.sizes.large
    model = context.workloads.written_by(context.torch, "q4_k", size) / "model.gguf"
    ours, gguf, ggml = context.compare(
        lambda: _copy_npy(context, model), lambda: peer("dequantize"),
        lambda: peer("dequantize_with_ggml", context.ggml) if context.ggml else Sample())
    yield Row(f"smtool cp of npy/, Q4_K to {size.data}, to tmpfs", ours.seconds,
              "gguf's dequantize and numpy.save", gguf.seconds)
    yield Row("The same", ours.seconds, "ggml's dequantize_row_q4_K and numpy.save", ggml.seconds)
    yield memory_row(ours.peak_memory)


def consolidate(context: Context) -> Iterator[Row]:
    size = context.sizes.large
    for cut in "rows", "columns":
        save = context.workloads.written_by(context.torch, f"dcp_by_{cut}", size)
        ours, peer, plain = context.compare(
            lambda: _edit_to_safetensors(context, save),
            lambda: in_scratch(context.tmpfs, lambda out: context.torch.task("consolidate", save, out),
                               _written_contents),
            lambda: merely_write(context.tmpfs, size.total_bytes))
        yield Row(f"smtool edit, {size.data} of DCP cut into {cut}, to tmpfs", ours.seconds,
                  "dcp_to_torch_save", peer.seconds)
        yield Row("The same", ours.seconds, "merely writing the bytes", plain.seconds)
        yield memory_row(ours.peak_memory)


JOBS = (keras_summary, hdf5_list, hdf5_diff, convert, match, match_fine_tune, outline, untar, dequantize,
        consolidate)
