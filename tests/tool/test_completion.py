"""The help, the manual and the shell completions name the same commands, options and codes."""
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.fixtures import FIXTURES
from support.programs import BUILD, REPOSITORY, run, smtool

BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")
COMMANDS = ["info", "show", "ls", "cat", "cp", "check", "diff", "match", "history", "edit"]
PROGRAMS = [f"smtool {command}" for command in COMMANDS] + ["smfs"] * (BUILD / "smfs").exists()

needs_bash = pytest.mark.skipif(not BASH_COMPLETION.exists(), reason="bash-completion is not installed")
needs_zsh = pytest.mark.skipif(not shutil.which("zsh"), reason="zsh is not installed")


def help_of(program):
    return run(*program.split(), "--help").stdout


def options_of(program):
    """Each option in the help, and whether it takes a value."""
    found = re.findall(r"^  (?:-\w, )?(--?[\w-]+)( \S)?", help_of(program), re.MULTILINE)
    return {name: bool(value) for name, value in found}


def o_options_of(program):
    """Each -o option in the help, with "=" if it needs a value, "[=" if it may have one, or else ""."""
    return dict(re.findall(r"^  -o (\w+)(\[?=)?", help_of(program), re.MULTILINE))


def codes():
    return set(re.search(r"^Codes:(.*?)\n\n", help_of("smtool check"), re.MULTILINE | re.DOTALL)[1].split())


def shell(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, cwd=FIXTURES,
                            env={**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"})
    assert result.stderr == ""
    return result.stdout


def in_bash(line):
    """What Tab offers at the end of the line."""
    program = line.split()[0]
    script = f"""
        source {BASH_COMPLETION}; source "$1"; shift
        compopt() {{ :; }}
        COMP_LINE=$1 COMP_POINT=${{#1}}; shift
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _{program}; printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    words = re.findall(r"[^ =]+|=|(?<= )$", line)
    completion = REPOSITORY / f"completion/{program}.bash"
    return set(shell("bash", "-c", script, "bash", completion, line, *words).split())


def in_zsh(program, then=""):
    """The specifications that the completion gives zsh: those of the arguments, or of the function `then`."""
    name, *command = program.split()
    script = """
        program=$1 words=($3)
        _values() { print -rN -- ${@:4} }
        _arguments() { [[ $1 == -C ]] && state=command && return 1; specifications=($@) }
        source $2
        if [[ $4 ]]; then $4; else print -rN -- $specifications; fi
    """
    completion = REPOSITORY / f"completion/_{name}"
    return shell("zsh", "-fc", script, "zsh", name, completion, "".join(command), then).split("\0")[:-1]


def test_the_help_has_every_command():
    assert re.findall(r"^(?:usage:)? +smtool (\w+)", smtool("--help").stdout, re.MULTILINE) == COMMANDS


@pytest.mark.parametrize("program", ["smtool", *PROGRAMS])
def test_the_help_fits_a_terminal(program):
    assert max(map(len, help_of(program).splitlines())) <= 80


@pytest.mark.parametrize("command", COMMANDS)
def test_the_help_has_the_o_options_that_a_command_takes(command):
    listed = o_options_of(f"smtool {command}")
    for option, value in o_options_of("smtool").items():
        word = f"{option}=pytorch" if value == "=" else option
        assert ("smtool: " not in smtool(command, "-o", word, status=2).stderr) == (option in listed)


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_manual_has_every_option(program):
    page = re.search(r"See ([\w-]+)\(1\)", help_of(program))[1]
    text = (REPOSITORY / f"man/{page}.1").read_text()
    for option in options_of(program).keys() - {"--help", "-o"}:
        assert re.search(rf"\bFl {option[1:]}\b", text), option


def test_the_manual_has_an_entry_for_every_code_and_no_other():
    section = (REPOSITORY / "man/smtool-check.1").read_text().split(".Sh CODES")[1].split(".Sh ")[0]
    entries = re.findall(r"^\.It Cm (.*)", section, re.MULTILINE)
    assert {code for entry in entries for code in re.findall(r"\b[a-z_]+\b", entry)} == codes()


@needs_bash
@pytest.mark.parametrize("program", PROGRAMS)
def test_bash_offers_the_options_in_the_help(program):
    options = options_of(program)
    assert in_bash(f"{program} -") == options.keys()
    for option, takes_value in options.items():
        offers_models = "expected.json" in in_bash(f"{program} {option} exp")
        assert offers_models != takes_value, option
    offered = dict(word.partition("=")[:2] for word in in_bash(f"{program} -o "))
    assert offered == {name: value.replace("[=", "") for name, value in o_options_of(program).items()}


@needs_bash
@pytest.mark.parametrize("line, expected", [
    ("smtool ", [*COMMANDS, "--help", "--version"]),
    ("smtool check --s", ["--serving"]),
    ("smtool check --deny warmup,not_fi", ["warmup,not_finite"]),
    ("smtool diff --match ", ["content", "name", "path"]),
    ("smtool edit --cast float8_e5", ["float8_e5m2", "float8_e5m2fnuz"]),
    ("smtool edit --set w=numpy/s", ["numpy/small.npy"]),
    ("smtool ls many-signatures va", ["variables.tsv", "variables/"]),
    ("smtool cat many-signatures summary.txt assets/", ["assets/vocab.txt"]),
    ("smtool cp -o all training-run ckpt-1", ["ckpt-10/"]),
    *[(f"{program} -o {word}", expected) for program in ("smfs", "smtool info") for word, expected in [
        ("all,nov", ["all,noverify"]),
        ("tags=serve,nov", ["serve,noverify"]),
        ("tags=", []),
        ("layout=", ["pytorch"]),
        ("names,minus=dcp/w", ["dcp/whole.pt"]),
        ("adapter=a", ["all-dtypes", "archives"])]],
])
def test_bash_completes(line, expected):
    assert in_bash(line) == set(expected)


@needs_zsh
@pytest.mark.parametrize("program", PROGRAMS)
def test_zsh_offers_the_options_in_the_help(program):
    def parse(specifications):
        found = (re.match(r"(?:\(.*?\))?\*?([\w-]+)[=+]?\[.*?\](:*)", text) for text in specifications)
        return {match[1]: match[2] for match in found if match and match[1] not in ("-h", "-V")}

    assert {name: bool(colons) for name, colons in parse(in_zsh(program)).items()} == options_of(program)
    colons = {"": "", "=": ":", "[=": "::"}
    assert parse(in_zsh(program, then=f"_{program.split()[0]}_options")) == {
        name: colons[value] for name, value in o_options_of(program).items()}


@needs_zsh
def test_zsh_offers_every_command_and_code():
    listed = re.findall(r'^ +(\w+)\\:"', (REPOSITORY / "completion/_smtool").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(COMMANDS)
    assert set(in_zsh("smtool check", then="_smtool_codes")) == codes()
