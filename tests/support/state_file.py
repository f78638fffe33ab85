"""Writes the `checkpoint` file of a training directory."""
from pathlib import Path


def write_state_file(folder: Path, *prefixes: str) -> None:
    """`prefixes` run from oldest to newest, and are not escaped. The file is replaced atomically."""
    lines = [f'model_checkpoint_path: "{prefixes[-1]}"\n']
    lines += [f'all_model_checkpoint_paths: "{prefix}"\n' for prefix in prefixes]
    draft = folder / "checkpoint.tmp"
    draft.write_text("".join(lines))
    draft.replace(folder / "checkpoint")
