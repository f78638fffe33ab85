"""How each format's cost grows with the number of tensors, and its memory with their size.

The job is `smtool cat MODEL stats.tsv`, which lists every tensor and reads every value.
"""
import functools
from collections.abc import Callable, Iterator
from pathlib import Path

from . import answers
from .context import Context
from .measure import SMTOOL, Sample, command_with_memory, require
from .peer import Peer
from .report import BYTES, Row
from .sizes import Size


def _read_everything(model: Path, size: Size) -> Sample:
    sample = command_with_memory(SMTOOL, "cat", model, "stats.tsv")
    norms = [float(row["l2"]) for row in answers.rows(sample.answer)]
    require(len(norms) == size.tensors, f"{model} shows {len(norms)} tensors")
    variance = sum(norm * norm for norm in norms) / (size.tensors * size.elements)
    require(0.7 < variance < 1.3, f"the values of {model} have a variance of {variance}, not 1")
    return sample._replace(answer=None)


def _rows(context: Context, peer: Peer, writer: str, file: str, title: str) -> Iterator[Row]:
    def measure(*sizes: Size) -> list[Sample]:
        models = [context.workloads.written_by(peer, writer, size) / file for size in sizes]
        return context.compare(*(functools.partial(_read_everything, *side) for side in zip(models, sizes)))

    few, many = context.sizes.counts[:2]
    first, second = measure(Size(few), Size(many))
    yield Row(f"{title}, {many:,} tensors: time", second.seconds, f"{few:,} tensors", first.seconds)
    yield Row(f"{title}, {many:,} tensors: peak memory", second.peak_memory,
              f"{few:,} tensors", first.peak_memory, BYTES)
    small, large = context.sizes.volumes
    first, second = measure(small, large)
    yield Row(f"{title}, {large.data}: peak memory", second.peak_memory, small.data, first.peak_memory, BYTES)


def _job(name: str, peer: str, writer: str, file: str, title: str = "") -> Callable[[Context], Iterator[Row]]:
    def job(context: Context) -> Iterator[Row]:
        return _rows(context, getattr(context, peer), writer, file, title or file)

    job.__name__ = name
    return job


JOBS = (_job("safetensors", "tensorflow", "safetensors_file", "model.safetensors"),
        _job("npz", "tensorflow", "npz", "model.npz"),
        _job("keras", "tensorflow", "keras_zip", "model.keras"),
        _job("hdf5", "tensorflow", "hdf5", "model.h5"),
        _job("tflite", "tensorflow", "tflite", "model.tflite"),
        _job("tfjs", "tensorflow", "tfjs", "model.json"),
        _job("tfjs_graph", "tensorflow", "tfjs_graph", "model.json", "model.json with a graph"),
        _job("onnx", "torch", "onnx_file", "model.onnx"),
        _job("pytorch", "torch", "state_dict", "model.pt"),
        _job("tar_gz", "tensorflow", "tar_gz", "model.tar.gz"))
