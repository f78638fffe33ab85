"""Reads computed models, and writes the adapters that they are made with."""
import io
import json
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import write_safetensors
from .hub import Arrays, write_json
from .programs import Argument, smtool


def computed(option: str, model: Argument, which: str = "weights") -> Arrays:
    return dict(np.load(io.BytesIO(smtool("cat", "-o", option, model, f"export/{which}.npz").data)))


def stored(model: Argument, which: str = "weights") -> Arrays:
    return computed("", model, which)


def refusal(option: str, model: Argument) -> str:
    return smtool("info", "-o", option, model, status=2).stderr


def facts(option: str, model: Argument, label: str) -> list[str]:
    """The lines of the summary with that label."""
    lines = smtool("cat", "-o", option, model, "summary.txt").stdout.splitlines()
    return [line[13:] for line in lines if line[:13].rstrip() == label]


def write_adapter(folder: Path, factors: dict[str, tuple[Any, Any]], **settings: Any) -> Path:
    """`factors` has A and B by module. Its scale is 2."""
    rank = len(next(iter(factors.values()))[0])
    write_json(folder / "adapter_config.json",
               {"peft_type": "LORA", "r": rank, "lora_alpha": 2 * rank} | settings)
    write_safetensors(folder / "adapter_model.safetensors",
                      {f"base_model.model.{module}.lora_{letter}.weight": factor
                       for module, pair in factors.items() for letter, factor in zip("AB", pair)})
    return folder


def change_adapter(folder: Path, **settings: Any) -> None:
    path = folder / "adapter_config.json"
    write_json(path, json.loads(path.read_text()) | settings)
