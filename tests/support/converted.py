"""Compares a TFLite or ONNX fixture with what its library read, which lies beside it."""
import json
from pathlib import Path

import numpy as np

from .programs import Argument
from .tree_reading import Row, cat, cat_array, ls, parse_tsv, shape_text


def table(model: Argument, path: str, column: str = "path") -> dict[str, Row]:
    return {row[column]: row for row in parse_tsv(cat(model, path))}


def summary_line(model: Argument, label: str) -> str | None:
    lines = cat(model, "summary.txt").splitlines()
    return next((line.removeprefix(label).strip() for line in lines if line.startswith(label)), None)


def require_recorded_tensors(model: Path) -> None:
    record = np.load(model.with_suffix(".npz"))
    rows = table(model, "variables.tsv", "key")
    assert {"stored/" + key for key in rows} == {name for name in record if name.startswith("stored/")}
    for key, row in rows.items():
        stored, expected = cat_array(model, f"npy/{row['path']}.npy"), record["stored/" + key]
        assert (stored.shape, stored.tolist()) == (expected.shape, expected.tolist()), key
        if "real/" + key in record:
            real = cat_array(model, f"dequantized/{row['path']}.npy")
            assert real.dtype == np.float32
            np.testing.assert_allclose(real, record["real/" + key], rtol=2e-7, err_msg=key)


def require_recorded_graph(model: Path) -> None:
    record = json.loads(np.load(model.with_suffix(".npz"))["graph"].item())
    assert {op: int(row["count"]) for op, row in table(model, "graph/ops.tsv", "op").items()} == record["ops"]
    assert len(parse_tsv(cat(model, "graph/nodes.tsv"))) == sum(record["ops"].values())
    assert ls(model, "signatures") == sorted(record["signatures"])
    for key, sides in record["signatures"].items():
        for side, ports in sides.items():
            assert ls(model, f"signatures/{key}/{side}") == sorted(ports)
            for name, port in ports.items():
                folder = f"signatures/{key}/{side}/{name}"
                found = {file: cat(model, f"{folder}/{file}").strip() for file in ls(model, folder)}
                quantization = [np.float32(found.pop("scale", 0)), int(found.pop("zero_point", 0))]
                assert quantization == port.get("quantization", [0, 0])
                assert found == {"name": port["name"], "dtype": port["dtype"],
                                 "shape": shape_text(port["shape"])}
