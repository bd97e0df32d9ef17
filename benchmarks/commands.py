"""Rows that time whole commands."""

import json
import sys
import time
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.processes import MNIST_NB, measure_command, time_commands
from mnist_nb.data import load
from mnist_nb.data.dataset import Digits
from mnist_nb.files import read_json
from mnist_nb.preprocessing import save_csv
from mnist_nb.runs.registry import MODELS, find_chapters


def measure_fit(name: str, seed: int, directory: Path) -> dict[str, Any]:
    measurement = measure_command(sys.executable, "-m", "benchmarks.fits", name, seed)
    return json.loads(measurement.output) | {"megabytes": measurement.megabytes}


def measure_run(name: str, seed: int, directory: Path) -> dict[str, Any]:
    """`name` is run-PRESET, or run-PRESET-DATA."""
    _, preset, data, *_ = [*name.split("-"), "practice"]
    options = ["--data", data, "--preset", preset, "--seed", seed, "--out", directory]
    if preset == "classic":  # it is here for its models' accuracy, which the studies do not touch
        options += [f"-p{model}.study=false" for model in MODELS]
    measurement = measure_command(MNIST_NB, "run", *options)
    metrics = read_json(directory / "metrics.json")
    models = {name: row for name, row in metrics["models"].items() if name != "ensemble"}
    return {
        "accuracy": metrics["submission"]["test"]["accuracy"],
        "seconds": measurement.seconds,
        "megabytes": measurement.megabytes,
        "models": {name: row["test"]["accuracy"] for name, row in models.items()},
        "fit_seconds": sum(row["fit_seconds"] for row in models.values()),
        "chapters": read_json(directory / "run.json")["timings"],
    }


def measure_startup(seed_count: int, directory: Path) -> dict[str, Any]:
    digit = Image.fromarray(255 - load().test.images[0])
    digit.resize((140, 140)).save(directory / "small.png")
    background = np.random.default_rng(0).normal(190, 4, (3000, 4000, 3))
    background[1000:2000, 1500:2500] *= np.asarray(digit.resize((1000, 1000)))[..., None] / 255
    Image.fromarray(background.astype(np.uint8)).save(directory / "photo.jpg", quality=92)
    return time_commands(
        {
            "import tensorflow": [sys.executable, "-c", "import tensorflow"],
            "help": [MNIST_NB, "--help"],
            "small image": [MNIST_NB, "predict", directory / "small.png"],
            "12-megapixel photo": [MNIST_NB, "predict", directory / "photo.jpg"],
        }
    )


def measure_batches(seed_count: int, directory: Path) -> dict[str, Any]:
    """`predict` on many images, and with a quick run on the competition's test set."""
    images = load("practice").test.images
    (directory / "images").mkdir()
    for index, image in enumerate(images[:1000]):
        Image.fromarray(255 - image).resize((140, 140)).save(directory / "images" / f"{index}.png")
    save_csv(Digits(images), directory / "test.csv")
    measure_command(MNIST_NB, "run", "--data", "practice", "--out", directory / "run")
    with_run = [MNIST_NB, "predict", directory / "test.csv", "--model", directory / "run", "--format", "csv"]
    commands = {"cascade": with_run, "whole ensemble": [*with_run, "--probabilities"]}
    return time_commands({"1,000 images": [MNIST_NB, "predict", directory / "images"], **commands}, round_count=3)


def measure_tables(seed_count: int, directory: Path) -> dict[str, Any]:
    """Loading train.csv beside pandas, and `predict` on ten times the rows."""
    data, row = load("practice"), {}
    save_csv(data.train, directory / "train.csv")
    for reader, read in {"pandas": pd.read_csv, "load": lambda path: load(path).train.images}.items():
        start_time = time.perf_counter()
        table = read(directory / "train.csv")
        row[reader] = {"seconds": time.perf_counter() - start_time, "megabytes": np.asarray(table).nbytes / 1e6}
    save_csv(Digits(data.test.images), directory / "1.csv")
    header, _, body = (directory / "1.csv").read_bytes().partition(b"\n")
    (directory / "10.csv").write_bytes(header + b"\n" + body * 10)
    for copies in (1, 10):
        measurement = measure_command(
            MNIST_NB, "predict", directory / f"{copies}.csv", "--format", "csv", "--out", directory / "out"
        )
        row[f"predict {28_000 * copies:,} rows"] = {"seconds": measurement.seconds, "megabytes": measurement.megabytes}
    return row


def measure_sweep(seed_count: int, directory: Path) -> dict[str, Any]:
    """Eight quick CNN trials on two workers, beside a loop of papermill commands that do the same work."""
    grid = {"learning_rate": [0.005, 0.01], "seed": [0, 1, 2, 3]}
    (directory / "grid.yaml").write_text(json.dumps({"chapter": "cnn", "data": "practice", "grid": grid}))
    sweep_seconds = measure_command(
        MNIST_NB, "sweep", directory / "grid.yaml", "--workers", 2, "--out", directory / "sweep"
    ).seconds
    loop_seconds = 0.0
    for index, values in enumerate(product(*grid.values())):
        parameters = dict(zip(grid, values, strict=True), data="practice", study=False, out=str(directory / str(index)))
        notebooks = find_chapters()["cnn"], directory / f"{index}.ipynb"
        quiet = "--no-progress-bar", "--log-level", "ERROR"
        loop_seconds += measure_command(
            sys.executable, "-m", "papermill", *notebooks, *quiet, "-y", json.dumps(parameters)
        ).seconds
    leaderboard = pd.read_csv(directory / "sweep" / "leaderboard.csv")
    return {
        "sweep": sweep_seconds,
        "loop": loop_seconds,
        "trial": leaderboard["seconds"].mean(),
        "trial_fit": leaderboard["fit_seconds"].mean(),
        "outside_trials": sweep_seconds - leaderboard["seconds"].sum() / 2,
    }
