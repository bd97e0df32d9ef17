"""Measuring the time and memory of commands."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from timeit import timeit
from typing import Any, NamedTuple

import numpy as np
import psutil

MNIST_NB = Path(sys.executable).with_name("mnist-nb")
ENVIRONMENT = {**os.environ, "TF_ENABLE_ONEDNN_OPTS": "1"}


class Measurement(NamedTuple):
    output: str
    seconds: float
    megabytes: int  # the peak, summed over the process and its children


def measure_command(*command: Any) -> Measurement:
    with TemporaryFile("w+") as output:
        start_time, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), stdout=output, env=ENVIRONMENT)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children(recursive=True)]))
            time.sleep(min(0.01 + (time.perf_counter() - start_time) / 200, 0.3))
        seconds = time.perf_counter() - start_time
        if process.returncode:
            raise SystemExit(f"Failed: {command}")
        output.seek(0)
        return Measurement(output.read(), seconds, round(peak / 1e6))


def time_commands(commands: dict[str, list[Any]], round_count: int = 5) -> dict[str, float]:
    """The median seconds of each short command. They are interleaved, so that they meet the same noise."""
    run = partial(subprocess.run, check=True, capture_output=True, env=ENVIRONMENT)
    calls = [partial(run, list(map(str, words))) for words in commands.values()]
    times = [[timeit(call, number=1) for call in calls] for _ in range(round_count)]
    return dict(zip(commands, np.median(times, axis=0).tolist(), strict=True))
