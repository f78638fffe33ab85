"""Reads the tree's tables and JSON, from a mount or through smtool."""
import io
import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .programs import Argument, smtool

Row = dict[str, str]


def parse_tsv(text: str) -> list[Row]:
    """Fields stay escaped. Only a newline ends a row, and each row must fill the header."""
    assert text.endswith("\n")
    header, *rows = (line.split("\t") for line in text[:-1].split("\n"))
    return [dict(zip(header, row, strict=True)) for row in rows]


def read_tsv(path: Path) -> list[Row]:
    return parse_tsv(path.read_bytes().decode())


def variables_by_key(root: Path) -> dict[str, Row]:
    """The rows of variables.tsv under their exact keys."""
    return {(root / "variables" / row["path"] / "key").read_bytes()[:-1].decode(errors="surrogateescape"): row
            for row in read_tsv(root / "variables.tsv")}


def shape_text(shape: Any) -> str:
    return "unknown" if shape is None else f"[{','.join(map(str, shape))}]"


def numpy_save(array: NDArray[Any]) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def cat(model: Argument, path: str, *options: str) -> str:
    return smtool("cat", *options, model, path).stdout


def cat_bytes(model: Argument, path: str) -> bytes:
    return smtool("cat", model, path).data


def cat_array(model: Argument, path: str) -> NDArray[Any]:
    return np.load(io.BytesIO(cat_bytes(model, path)))


def variable_rows(model: Argument) -> dict[str, Row]:
    """The rows of variables.tsv, by their keys as it spells them."""
    return {row["key"]: row for row in parse_tsv(cat(model, "variables.tsv"))}


def ls(model: Argument, path: str = "", *options: str) -> list[str]:
    return sorted(smtool("ls", *options, model, path).stdout.splitlines())


def summary(model: Argument, *, status: int = 0) -> dict[str, Any]:
    return json.loads(smtool("info", "--json", model, status=status).stdout)
