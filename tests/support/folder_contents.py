"""Reads a whole directory tree into a value that can be compared."""
import os
from pathlib import Path


def contents(folder: Path) -> dict[str, bytes | str | None]:
    """By relative path: a file's bytes, a link's target, or None for a directory."""
    found: dict[str, bytes | str | None] = {}
    for entry in list(os.scandir(folder)):
        if entry.is_symlink():
            found[entry.name] = os.readlink(entry)
        elif entry.is_dir():
            found[entry.name] = None
            found |= {f"{entry.name}/{path}": value for path, value in contents(Path(entry)).items()}
        else:
            found[entry.name] = Path(entry).read_bytes()
    return found


def names(folder: os.PathLike[str]) -> list[str]:
    return sorted(os.listdir(folder))
