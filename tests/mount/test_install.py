"""What `meson install` gives, and that it works from there."""
import json
import os
import re
import shlex
import subprocess

import pytest

from support.fixtures import EXAMPLE_MODEL
from support.keras import hdf5_of
from support.mount import serve
from support.programs import BUILD, REPOSITORY, smtool

pytestmark = pytest.mark.skipif(not (BUILD / "meson-info").is_dir(),
                                reason="SMFS_BUILD is not a meson build directory")


def output_of(*command, **environment):
    result = subprocess.run(command, capture_output=True, text=True, timeout=120,
                            env={**os.environ, **environment})
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def introspect(name):
    return json.loads((BUILD / f"meson-info/intro-{name}.json").read_text())


class Installation:
    def __init__(self, destination):
        self.options = {option["name"]: option["value"] for option in introspect("buildoptions")}
        self.destination = destination
        self.prefix = destination / self.options["prefix"].lstrip("/")
        self.bin, self.lib, self.include, self.man, self.data = (
            self.prefix / self.options[f"{name}dir"] for name in ("bin", "lib", "include", "man", "data"))


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    destination = tmp_path_factory.mktemp("destination")
    output_of("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", destination)
    return Installation(destination)


def test_every_file_is_installed_and_no_other(installed):
    version = introspect("projectinfo")["version"]
    expected = {
        installed.bin: ["git-textconv", "smfs", "smtool"],
        installed.lib: ["libsmfs.so", "libsmfs.so.0", f"libsmfs.so.{version}", "pkgconfig/smfs.pc"],
        installed.prefix / installed.options["libexecdir"]: ["smfs/smfs-hdf5"],
        installed.include: ["smfs/smfs.h"],
        installed.man: [f"man{page.suffix[1:]}/{page.name}"
                        for page in (REPOSITORY / "man").glob("*.[1-8]")],
        installed.data: ["bash-completion/completions/smfs", "bash-completion/completions/smtool",
                         "zsh/site-functions/_smfs", "zsh/site-functions/_smtool"],
    }
    found = {path for path in installed.destination.rglob("*") if path.is_file()}
    assert found == {folder / name for folder, names in expected.items() for name in names}


def test_the_library_exports_what_its_header_declares(installed):
    header = (installed.include / "smfs/smfs.h").read_text()
    declared = set(re.findall(r"^SMFS_API [^(]*\b(smfs_\w+)\(", header, re.MULTILINE))
    symbols = output_of("nm", "--dynamic", "--defined-only", "--format=just-symbols",
                        installed.lib / "libsmfs.so").split()
    if os.environ.get("SMFS_SANITIZER"):
        # A sanitizer adds symbols of its own.
        symbols = [symbol for symbol in symbols if not symbol.startswith("__")]
    assert "smfs_open" in declared
    assert set(symbols) == declared


def test_only_smfs_links_libfuse(installed):
    assert "libfuse3" in output_of("ldd", installed.bin / "smfs")
    assert "libfuse" not in output_of("ldd", installed.bin / "smtool")
    assert "libfuse" not in output_of("ldd", installed.lib / "libsmfs.so")


def test_the_installed_programs_mount_and_read(installed):
    with serve([installed.bin / "smfs", "-f", EXAMPLE_MODEL]) as mounted:
        table = (mounted / "variables.tsv").read_text()
    assert "layer_with_weights-0/kernel\t" in table
    assert output_of(installed.bin / "smtool", "cat", EXAMPLE_MODEL, "variables.tsv") == table


def test_the_example_builds_through_pkg_config(installed, tmp_path):
    flags = output_of("pkg-config", f"--define-variable=prefix={installed.prefix}", "--cflags", "--libs",
                      "smfs", PKG_CONFIG_PATH=str(installed.lib / "pkgconfig"))
    # A sanitized library needs the runtime of the compiler that built it.
    compiler = next(target["target_sources"][0]["compiler"] for target in introspect("targets")
                    if target["name"] == "smtool")
    flags += f" -fsanitize={installed.options['b_sanitize']}" if os.environ.get("SMFS_SANITIZER") else ""
    program = tmp_path / "list_tensors"
    output_of(*compiler, "-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror",
              REPOSITORY / "examples/list_tensors.c", "-o", program, *shlex.split(flags))
    listing = output_of(program, EXAMPLE_MODEL, LD_LIBRARY_PATH=str(installed.lib))
    rows = smtool("cat", EXAMPLE_MODEL, "variables.tsv").stdout.splitlines()[1:]
    weights = [row.split("\t")[0] for row in rows if row.split("\t")[5] == "weight"]
    assert weights and all(path in listing for path in weights)
    (tmp_path / "m.h5").write_bytes(hdf5_of({"in/hdf5": [1.0]}))
    assert "in/hdf5" in output_of(program, tmp_path / "m.h5", LD_LIBRARY_PATH=str(installed.lib))


def test_a_moved_installation_finds_its_hdf5_helper(installed, tmp_path):
    (tmp_path / "m.h5").write_bytes(hdf5_of({"w": [1.0]}))
    with serve([installed.bin / "smfs", "-f", tmp_path / "m.h5"]) as mounted:
        assert (mounted / "variables/w/dtype").read_text() == "float64\n"
    output_of(installed.bin / "smtool", "check", tmp_path / "m.h5")
