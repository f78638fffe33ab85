"""Each transcript of the README is what its commands print."""
import os
import re
import subprocess

import numpy as np
import pytest

from support.arrays import entry, write_header, write_safetensors
from support.mount import is_mounted, unmount
from support.programs import BUILD, REPOSITORY, require_no_sanitizer_report, smtool

README = (REPOSITORY / "README.md").read_text()
TRANSCRIPTS = re.findall(r"^```console\n(.*?)^```", README, re.MULTILINE | re.DOTALL)


def bert(prefix, vocabulary):
    layer = {f"attention.{name}": (16, 16)
             for name in ("self.query", "self.key", "self.value", "output.dense")}
    layer |= {"attention.output.LayerNorm": (16,), "intermediate.dense": (32, 16), "output.dense": (16, 32),
              "output.LayerNorm": (16,)}
    modules = {f"encoder.layer.{number}.{name}": shape for number in (0, 1) for name, shape in layer.items()}
    modules |= {"embeddings.LayerNorm": (16,), "pooler.dense": (16, 16)}
    shapes = {f"{name}.weight": shape for name, shape in modules.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in modules.items()}
    shapes |= {f"embeddings.{name}_embeddings.weight": (rows, 16)
               for name, rows in (("word", vocabulary), ("position", 32), ("token_type", 2))}
    return {prefix + name: np.ones(shape, np.float32) for name, shape in shapes.items()}


@pytest.fixture
def clone(tmp_path):
    """A folder with all that the transcripts name."""
    for name in "examples", "tests":
        (tmp_path / name).symlink_to(REPOSITORY / name)
    write_safetensors(tmp_path / "bert", bert("", 96))
    head = {"classifier.weight": np.ones((3, 16), np.float32), "classifier.bias": np.ones(3, np.float32)}
    write_safetensors(tmp_path / "classifier", bert("bert.", 101) | head)
    yield tmp_path
    if is_mounted(tmp_path / "m"):
        unmount(tmp_path / "m", lazy=True)


@pytest.mark.parametrize("transcript", TRANSCRIPTS, ids=lambda text: text.splitlines()[0])
def test_a_transcript_is_true(clone, transcript):
    environment = {**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}", "LC_ALL": "C.UTF-8"}
    for step in re.split(r"^\$ ", transcript, flags=re.MULTILINE)[1:]:
        command, _, expected = step.partition("\n")
        as_on_a_terminal = re.sub(r"^ls ", "ls -C ", command)
        result = subprocess.run(["bash", "-c", as_on_a_terminal], cwd=clone, env=environment, timeout=60,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8")
        require_no_sanitizer_report(result.stdout)
        assert result.stdout == expected, command


def test_the_outline_is_that_of_a_llama(tmp_path):
    layer = {"input_layernorm": [4096], "post_attention_layernorm": [4096], "mlp.down_proj": [4096, 14336],
             "mlp.gate_proj": [14336, 4096], "mlp.up_proj": [14336, 4096]}
    layer |= {f"self_attn.{name}_proj": [1024 if name in "kv" else 4096, 4096] for name in "qkvo"}
    shapes = {f"model.layers.{number}.{name}": shape for number in range(32) for name, shape in layer.items()}
    shapes |= {"lm_head": [128256, 4096], "model.embed_tokens": [128256, 4096], "model.norm": [4096]}
    header, end = {}, 0
    for name, shape in shapes.items():
        start, end = end, end + 2 * int(np.prod(shape))
        header[f"{name}.weight"] = entry("BF16", shape, start, end)
    model = write_header(tmp_path / "llama.safetensors", header)
    os.truncate(model, model.stat().st_size + end)
    assert f"the {len(shapes)} tensors of a Llama" in README
    assert f"```\n{smtool('cat', model, 'outline.txt').stdout}```" in README


def test_each_link_leads_to_a_file():
    targets = re.findall(r'(?:\]\(|src=")([^)"#]+)', README)
    assert targets and [target for target in targets if not (REPOSITORY / target).exists()] == []
