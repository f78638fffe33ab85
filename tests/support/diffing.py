"""Runs `smtool diff --json`."""
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .bundle import write_bundle
from .programs import Argument, smtool


def diff(*arguments: Argument, status: int) -> dict[str, Any]:
    """The report, which has to agree with the exit status."""
    report: dict[str, Any] = json.loads(smtool("diff", "--json", *arguments, status=status).data)
    if report["equal"] != (status == 0):
        raise AssertionError(f"exit status {status} contradicts {report}")
    return report


def changes(report: Mapping[str, Any]) -> dict[str, str]:
    return {entry["path"]: entry["change"] for entry in report["tensors"]}


def write_pair(folder: Path, a: Mapping[str, Any], b: Mapping[str, Any]) -> tuple[Path, Path]:
    return write_bundle(folder / "a", a), write_bundle(folder / "b", b)
