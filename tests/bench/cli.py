"""Time smfs beside each format's own tools and the machine's limits, and print a table of medians.

Sources are in the page cache, each mount is fresh, and the sides of a row take turns. A ratio is the
other figure over that of smfs, so higher is better. Peers are timed without their imports, and what
each side finds is checked. Programs come from $SMFS_BUILD, or else build/. Exits 1 if a job failed.
Some jobs need GNU time, h5diff, rclone or strace.
"""
import argparse
import contextlib
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

from support.fixtures import EXAMPLE_MODEL
from support.programs import BUILD

from . import calls, computed, formats, growth, scale, speed
from .context import Context
from .peer import Peer
from .report import HEADER
from .sizes import FULL, SMALL
from .workloads import Workloads

SECTIONS = {"speed": speed.JOBS, "formats": formats.JOBS, "computed": computed.JOBS, "scale": scale.JOBS,
            "growth": growth.JOBS, "calls": calls.JOBS}
JOBS = {job.__name__.replace("_", "-"): job for jobs in SECTIONS.values() for job in jobs}


def jobs_in(section: str) -> list[str]:
    return [name for name, job in JOBS.items() if job in SECTIONS[section]]


def parse_arguments() -> argparse.Namespace:
    sections = "\n".join(f"  {section:9}{' '.join(jobs_in(section))}" for section in SECTIONS)
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"sections and their jobs:\n{sections}",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="a job or a section (default: all)")
    parser.add_argument("--tensorflow", type=Path, metavar="PYTHON",
                        help="a Python with TensorFlow 2.18, Keras 3, h5py and safetensors; without it, "
                             "their figures are left out")
    parser.add_argument("--torch", type=Path, metavar="PYTHON",
                        help="a Python with PyTorch, onnx, gguf and safetensors; without it, their figures "
                             "are left out")
    parser.add_argument("--ggml", type=Path, metavar="LIBRARY",
                        help="llama.cpp's libggml-base.so; without it, its figure is left out")
    parser.add_argument("--repeats", type=int, default=5, metavar="N",
                        help="samples of each side (default: 5); long jobs stop at 3")
    parser.add_argument("--small", action="store_true", help="use tiny models, to try the benchmark itself")
    parser.add_argument("--workloads", type=Path, default=BUILD / "workloads", metavar="DIR",
                        help="where 20 GB of models are written and kept (default: build/workloads)")
    parser.add_argument("--model", type=Path, default=EXAMPLE_MODEL, metavar="DIR",
                        help="the SavedModel of the signature job (default: examples/model)")
    parser.add_argument("--tmpfs", type=Path, default=Path("/dev/shm"), metavar="DIR",
                        help="where jobs write 1 GiB (default: /dev/shm)")
    arguments = parser.parse_args()
    arguments.jobs = [job for name in arguments.jobs or SECTIONS
                      for job in (jobs_in(name) if name in SECTIONS else [name])]
    if unknown := [name for name in arguments.jobs if name not in JOBS]:
        parser.error(f"no job or section is named {unknown[0]}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    return arguments


def describe_machine() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    return f"{processor[1] if processor else platform.machine()}, {cores} cores, Linux {platform.release()}"


def run_job(name: str, context: Context) -> bool:
    try:
        for row in JOBS[name](context):
            print(row, flush=True)
    except (AssertionError, OSError, RuntimeError, subprocess.SubprocessError) as error:
        print(f"job {name} failed: {error}", file=sys.stderr)
        return False
    return True


def main() -> int:
    arguments = parse_arguments()
    sizes = SMALL if arguments.small else FULL
    with (contextlib.closing(Peer("tensorflow", arguments.tensorflow)) as tensorflow,
          contextlib.closing(Peer("torch", arguments.torch)) as torch):
        context = Context(arguments.repeats, sizes, arguments.model.resolve(), arguments.tmpfs,
                          arguments.ggml, tensorflow, torch,
                          Workloads(arguments.workloads.resolve(), sizes, tensorflow))
        print(f"Medians of up to {context.repeats} on {describe_machine()}.\n\n{HEADER}", flush=True)
        return 0 if all([run_job(name, context) for name in arguments.jobs]) else 1
