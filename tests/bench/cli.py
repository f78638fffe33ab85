"""Time smfs beside TensorFlow and the machine's limits, and print a Markdown table of medians.

Sources are in the page cache, each mount is fresh, and the sides of a row take turns. A ratio is the
other figure over that of smfs, so higher is better. Programs come from $SMFS_BUILD, or else build/.
Exits 0 if no goal is missed, 1 if one is, and 2 if a job could not run.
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

from . import scale, speed
from .context import Context
from .peer import TensorFlow
from .report import HEADER
from .workloads import Workloads

JOBS = {job.__name__.replace("_", "-"): job for job in (*speed.JOBS, *scale.JOBS)}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"of {', '.join(JOBS)} (default: all)")
    parser.add_argument("--tensorflow", type=Path, metavar="PYTHON",
                        help="path of a Python with TensorFlow 2; without it, its figures are left out")
    parser.add_argument("--repeats", type=int, default=5, metavar="N",
                        help="samples of each side (default: 5)")
    parser.add_argument("--workloads", type=Path, default=BUILD / "workloads", metavar="DIR",
                        help="where 2.4 GB of models are written and kept (default: build/workloads)")
    parser.add_argument("--model", type=Path, default=EXAMPLE_MODEL, metavar="DIR",
                        help="the SavedModel of the signature job (default: examples/model)")
    parser.add_argument("--tmpfs", type=Path, default=Path("/dev/shm"), metavar="DIR",
                        help="where the copy job writes 1 GiB (default: /dev/shm)")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.jobs if name not in JOBS]:
        parser.error(f"no job is named {unknown[0]}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    return arguments


def describe_machine() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    return f"{processor[1] if processor else platform.machine()}, {cores} cores, Linux {platform.release()}"


def run_job(name: str, context: Context) -> int:
    status = 0
    try:
        for row in JOBS[name](context):
            print(row, flush=True)
            status |= row.missed
    except (AssertionError, OSError, RuntimeError, subprocess.SubprocessError) as error:
        print(f"job {name} failed: {error}", file=sys.stderr)
        return 2
    return status


def main() -> int:
    arguments = parse_arguments()
    with contextlib.closing(TensorFlow(arguments.tensorflow)) as tensorflow:
        context = Context(arguments.repeats, arguments.model.resolve(), arguments.tmpfs, tensorflow,
                          Workloads(arguments.workloads.resolve(), tensorflow))
        print(f"Medians of {context.repeats} on {describe_machine()}.\n\n{HEADER}", flush=True)
        return max(run_job(name, context) for name in arguments.jobs or JOBS)
