"""All that states the version agrees with the public header."""
import re

from support.programs import BUILD, REPOSITORY, smtool

HEADER = (REPOSITORY / "include/smfs/smfs.h").read_text()
VERSION = ".".join(re.findall(r"#define SMFS_VERSION_(?:MAJOR|MINOR|PATCH) (\d+)", HEADER))


def first(pattern, path):
    return re.search(pattern, path.read_text(), re.MULTILINE)[1]


def test_what_is_built_has_the_version():
    assert smtool("--version").stdout == f"smtool {VERSION}\n"
    assert first(r"^Version: (.*)", BUILD / "meson-private/smfs.pc") == VERSION
    assert (BUILD / "libsmfs.so.0").resolve().name == f"libsmfs.so.{VERSION}"


def test_both_changelogs_start_with_the_version():
    assert first(r"^smfs \((.*)\)", REPOSITORY / "debian/changelog") == VERSION
    assert first(r"^## (\d\S*)", REPOSITORY / "CHANGELOG.md") == VERSION


def test_the_package_knows_each_call_of_the_header():
    declared = re.findall(r"^SMFS_API [^(]*?(\w+)\(", HEADER, re.MULTILINE)
    symbols = (REPOSITORY / "debian/libsmfs0.symbols").read_text()
    assert re.findall(r"(\w+)@Base", symbols) == sorted(declared)
