""".ci/layers fails on each way in which one format can leak into the rest."""
import subprocess
import sys
from pathlib import Path

import pytest

from support.archives import write

LAYERS = Path(__file__).parents[2] / ".ci/layers"

SOUND = {
    "formats/all.c": '#include "formats/toy/toy.h"\nconst struct format *const all[] = {&toy_format};\n',
    "formats/toy/toy.h": "extern const struct format toy_format;\nbool toy_find(int depth);\n",
    "formats/toy/write.h": "extern const struct writer toy_writer;\n",
    "formats/toy/toy.c": """
const struct format toy_format = {
    .name = "toy",
};
const struct format *const usual = &toy_format;
bool toy_find(int depth,
              struct error *error)
{
}
""",
    "view/export.c": '#include "formats/toy/write.h"\n/* Such as "toy", or toy_format. */\n',
}

LEAKS = {
    "neutral-header": ("formats/find.h", "bool toy_find(int depth,\n    struct error *error);", "toy_find"),
    "own-prototype": ("catalog/a.c", "bool toy_find(int depth);", "toy_find"),
    "local-extern": ("catalog/a.c", "void f(void)\n{\n    extern bool toy_find(int);\n}", "toy_find"),
    "alias": ("formats/usual.h", "extern const struct format *const other, *const usual;", "usual"),
    "object": ("tree/a.c", "static bool is_toy = format == &toy_format;", "toy_format"),
    "name": ("tree/a.c", 'static const char *const kinds[] = {"toy"};', '"toy"'),
    "finer-name": ("tree/a.c", 'static int a = strcmp(model->format_name, "toy_v2");', "tests the name"),
    "reader": ("catalog/a.c", '#include "formats/toy/toy.h"', "knows one format"),
    "writer": ("formats/writing/a.c", '#include "formats/toy/write.h"', "knows one format"),
    "upward": ("model/a.c", '#include "formats/toy/write.h"', "not below it"),
}


def check_layers(top, files):
    for name, text in files.items():
        write(top / name, text.encode())
    result = subprocess.run([sys.executable, LAYERS, top], capture_output=True, text=True)
    assert result.stderr == ""
    return result.returncode, result.stdout


def test_sound_tree(tmp_path):
    assert check_layers(tmp_path, SOUND) == (0, "")


@pytest.mark.parametrize("file, text, phrase", LEAKS.values(), ids=LEAKS)
def test_leak(tmp_path, file, text, phrase):
    status, faults = check_layers(tmp_path, SOUND | {file: text})
    assert status == 1 and faults.startswith(file) and phrase in faults
