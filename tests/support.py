"""Helpers that several test files share."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import numpy as np
import psutil

ROOT = Path(__file__).parent.parent
MNIST_NB = Path(sys.executable).with_name("mnist-nb")
TWO_KERNELS = {**os.environ, "OMP_NUM_THREADS": "2"}  # the environment in which a run uses both


def run_command(*arguments, program=MNIST_NB, status=0, **options):
    """Run a program in a new process, and check its exit status."""
    result = subprocess.run([program, *map(str, arguments)], capture_output=True, encoding="utf-8", **options)
    assert result.returncode == status, result.stdout[-2000:] + result.stderr[-4000:]
    assert "Traceback" not in result.stderr
    return result


def start_command(*arguments, program=MNIST_NB, **options):
    return subprocess.Popen([program, *map(str, arguments)], stderr=subprocess.PIPE, encoding="utf-8", **options)


def wait_until(condition, timeout=180):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition was not met within {timeout} s"
        time.sleep(0.02)
    return result


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def open_smoke_run(data, out, **variables):
    """A run as a chapter with these variables opens it."""
    from mnist_nb.runs.run import open_run

    return open_run({"data": data, "preset": "smoke", "seed": 0, "split_seed": 0, "out": out, **variables})


def read_submission(path):
    return np.loadtxt(path, int, delimiter=",", skiprows=1)[:, 1]


def read_files(directory):
    """Every file of a directory, to show that nothing has changed."""
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file() and path.name != ".lock"}


def read_code_blocks(path):
    """The language and the text of each fenced block of a manual page."""
    text = path.read_text("utf-8")
    if path.suffix == ".ipynb":
        text = "\n".join(cell.source for cell in nbformat.reads(text, as_version=4).cells)
    return re.findall(r"^``` ?(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
