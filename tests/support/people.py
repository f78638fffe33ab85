"""Reads what smtool prints for people."""
import fcntl
import os
import pty
import re
import struct
import subprocess
import termios
import unicodedata
from typing import Any

import numpy as np

from support.programs import BUILD, Argument, require_no_sanitizer_report, smtool

HOSTILE_NAMES = ["<img src=x onerror=alert(1)>", '"><script>alert(2)</script>', "a#b?c%41&d'e", "\x1b[31mred",
                 "</pre></summary>.0.\u202ew", "注意.weight"]


def transformer(layers: int = 12, prefix: str = "", vocabulary: int = 20) -> dict[str, Any]:
    random = np.random.default_rng(1)
    block = {"input_layernorm": [4], "mlp.gate_proj": [6, 4], "mlp.up_proj": [6, 4], "mlp.down_proj": [4, 6],
             "post_attention_layernorm": [4], "self_attn.q_proj": [4, 4], "self_attn.k_proj": [2, 4]}
    shapes = {f"layers.{n}.{name}": shape for n in range(layers) for name, shape in block.items()}
    shapes["embed_tokens"] = [vocabulary, 4]
    return {f"{prefix}{name}.weight": random.normal(size=shape).astype(np.float32)
            for name, shape in shapes.items()}


def environment(**variables: str) -> dict[str, str]:
    return {**os.environ, "TERM": "xterm", **variables}


def lines(*arguments: Argument, status: int = 0, columns: int | None = None) -> list[str]:
    variables = {"COLUMNS": str(columns)} if columns else {}
    return smtool(*arguments, status=status, env=environment(**variables)).stdout.splitlines()


def words(*arguments: Argument, status: int = 0) -> list[str]:
    """Lines, with one space for each run of them."""
    return [" ".join(line.split()) for line in lines(*arguments, status=status)]


def on_terminal(*arguments: Argument, columns: int = 80, **variables: str) -> str:
    leader, follower = pty.openpty()
    fcntl.ioctl(follower, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    process = subprocess.Popen([BUILD / "smtool", *arguments], stdout=follower, stderr=subprocess.PIPE,
                               env=environment(**variables))
    os.close(follower)
    output = b""
    try:
        while chunk := os.read(leader, 65536):
            output += chunk
    except OSError:  # how Linux says that the other end has closed
        os.close(leader)
    require_no_sanitizer_report(process.communicate(timeout=60)[1].decode())
    return output.decode().replace("\r\n", "\n")


def width(line: str) -> int:
    plain = re.sub("\x1b\\[\\d+m", "", line)
    return sum(2 if unicodedata.east_asian_width(character) == "W" else 1 for character in plain)


def unfold(text: str) -> list[str]:
    """The names that a folded one stands for. Inner braces are opened first."""
    found = re.search(r"\{([^{}]*)\}", text)
    if not found:
        return [text]
    choices = []
    for part in found[1].split(","):
        if ".." not in part:
            choices.append(part)
            continue
        first, last, *step = part.split("..")
        choices += [str(n).zfill(len(first)) for n in range(int(first), int(last) + 1, *map(int, step))]
    before, after = text[:found.start()], text[found.end():]
    names = [name for choice in choices for name in unfold(before + choice + after)]
    return list(dict.fromkeys(names))


def outlined_shapes(model: Argument) -> list[tuple[str, str]]:
    """Each name and shape that outline.txt stands for."""
    headings: list[str] = []
    tensors = []
    for line in lines("cat", model, "outline.txt"):
        if line in ("", "Optimizer state", "Other tensors"):
            continue
        name, *rest = line.split()
        del headings[(len(line) - len(line.lstrip())) // 2:]
        if len(rest) == 1:
            headings.append(name)
        else:
            tensors += [(whole, rest[1]) for whole in unfold("".join(headings) + name)]
    return tensors
