"""Requires that every command obeys what a model says of its damage."""
from pathlib import Path

from .folder_contents import contents
from .programs import Argument, smtool


def _require_failure(*arguments: Argument, phrase: str) -> None:
    result = smtool(*arguments, status=None)
    assert result.status != 0, arguments
    assert phrase in result.stdout + result.stderr, (arguments, result.stderr)


def require_not_whole(model: Path, out: Path, phrase: str = "") -> None:
    """Nothing that stands for the whole model succeeds, and none of it is left in `out`."""
    out.mkdir()
    for name in "variables.safetensors", "variables.npz", "weights.safetensors", "weights.npz":
        _require_failure("cp", model, f"export/{name}", out, phrase=phrase)
    for name in "m.safetensors", "m.npz", "m.ckpt":
        _require_failure("edit", model, out / name, phrase=phrase)
    assert contents(out) == {}
    _require_failure("cp", model, "npy", out, phrase=phrase)
    for command in "diff", "match":
        _require_failure(command, model, model, phrase=phrase)


def require_refused_everywhere(model: Path, path: str, out: Path, phrase: str) -> None:
    """Nor is that tensor served, except under noverify."""
    require_not_whole(model, out, phrase)
    for view in f"variables/{path}/value.raw", f"npy/{path}.npy", f"text/{path}.txt":
        _require_failure("cat", model, view, phrase=phrase)
    assert smtool("cat", "-o", "noverify", model, f"variables/{path}/value.raw").data
