"""Runs `smtool edit`, and reads what it wrote."""
import csv
import io
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .programs import Argument, Result, smtool


def edit(*arguments: Argument, status: int = 0, **options: Any) -> Result:
    return smtool("edit", *arguments, status=status, **options)


def rows(text: str) -> list[dict[str, str]]:
    return list(csv.DictReader(text.splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE))


def variables(model: Path) -> list[dict[str, str]]:
    return rows(smtool("cat", model, "variables.tsv").stdout)


def keys(model: Path) -> list[str]:
    return sorted(row["key"] for row in variables(model))


def array(model: Path, path: str) -> NDArray[Any]:
    value: NDArray[Any] = np.load(io.BytesIO(smtool("cat", model, f"variables/{path}/value.npy").data))
    return value


def saved(path: Path, value: Any) -> Path:
    np.save(path, value)
    return path
