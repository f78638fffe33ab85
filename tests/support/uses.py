"""Reads uses.tsv and model.dot, and holds the uses against a truth that make_uses.py wrote."""
import hashlib
import html
import io
import math
import re
import subprocess
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .arrays import rows
from .fixtures import FIXTURES
from .programs import Argument, smtool


def unpack_uses(folder: Path) -> Path:
    """Into keras/ and torch/."""
    for name in "keras", "torch":
        with tarfile.open(FIXTURES / f"uses-{name}.tar.xz") as archive:
            archive.extractall(folder / name)
    return folder


def uses(model: Argument) -> dict[str, str]:
    """By name, as "conv kernel h,w,in,out graph"."""
    return {name: " ".join(row[column] for column in ("op", "kind", "axes", "evidence"))
            for name, row in rows(model, "uses.tsv").items()}


class Weight(NamedTuple):
    row: dict[str, str]
    shape: tuple[int, ...]
    truth: dict[str, Any]


def known_weights(model: Argument, truth: dict[str, Any]) -> Iterator[Weight]:
    """Those whose values the truth has, however they are arranged."""
    arrays = np.load(io.BytesIO(smtool("cat", model, "export/weights.npz").data))
    for name, row in rows(model, "uses.tsv").items():
        if name in arrays and arrays[name].dtype == np.float32:
            digest = hashlib.sha256(np.sort(arrays[name].ravel()).tobytes()).hexdigest()[:16]
            if digest in truth:
                yield Weight(row, arrays[name].shape, truth[digest])


def axes_fit(weight: Weight) -> bool:
    axes = weight.row["axes"].split(",")
    sizes = weight.truth["sizes"] | {"1": [1]}
    return len(axes) == len(weight.shape) and all(
        math.prod(size for other, size in zip(axes, weight.shape) if other == axis) in sizes.get(axis, [])
        for axis in axes)


def wrong_columns(weight: Weight) -> list[str]:
    """A graph that spells an attention out has dense layers for its projections."""
    ops = ["-", weight.truth["op"]] + ["dense"] * (weight.truth["op"] == "attention")
    is_right = {"op": weight.row["op"] in ops, "kind": weight.row["kind"] in ("-", weight.truth["kind"]),
                "axes": weight.row["axes"] == "-" or axes_fit(weight)}
    return [column for column, right in is_right.items() if not right]


class Picture(NamedTuple):
    boxes: list[list[str]]
    arrows: list[tuple[int, int]]

    def titles(self) -> list[str]:
        return [box[0] for box in self.boxes]

    def sources(self, box: int) -> list[str]:
        return sorted(self.boxes[start][0] for start, end in self.arrows if end == box)


def picture(model: Argument) -> Picture:
    """The lines of each box as Graphviz draws them, which it has to do without a warning."""
    text = smtool("cat", model, "model.dot").data
    drawn = subprocess.run(["dot", "-Tsvg"], input=text, capture_output=True, check=True)
    assert not drawn.stderr
    svg = drawn.stdout.decode()
    nodes = re.findall(r'class="node">\s*<title>n(\d+)</title>(.*?)</g>', svg, re.DOTALL)
    lines = {int(number): [html.unescape(line) for line in re.findall(r"<text[^>]*>(.*?)</text>", body)]
             for number, body in nodes}
    arrows = re.findall(r"<title>n(\d+)&#45;&gt;n(\d+)</title>", svg)
    return Picture([lines[number] for number in range(len(lines))], [(int(a), int(b)) for a, b in arrows])
