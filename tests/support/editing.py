"""Runs `smtool edit`, and reads what it wrote."""
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .programs import Argument, Result, smtool
from .tree_reading import cat, cat_array, parse_tsv


def edit(*arguments: Argument, status: int = 0, **options: Any) -> Result:
    return smtool("edit", *arguments, status=status, **options)


def variables(model: Path) -> list[dict[str, str]]:
    return parse_tsv(cat(model, "variables.tsv"))


def keys(model: Path) -> list[str]:
    return sorted(row["key"] for row in variables(model))


def array(model: Path, path: str) -> NDArray[Any]:
    return cat_array(model, f"variables/{path}/value.npy")


def saved(path: Path, value: Any) -> Path:
    np.save(path, value)
    return path
