"""Sweeps and ensembles on one machine, and on a real scheduler whose two workers each have their own directory."""

import json
import os
import signal
import socket
import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client

from mnist_nb.files import read_json
from mnist_nb.mlp import DigitMLP
from mnist_nb.models.backend import keras
from mnist_nb.runs.cluster import SCHEDULER_VARIABLE
from tests.support import MNIST_NB, has_exited, open_smoke_run, read_files, run_command, start_command, wait_until

ONE_THREAD = {**os.environ, "OMP_NUM_THREADS": "1"}
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    def start_dask(directory, *arguments):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return psutil.Popen([MNIST_NB.with_name("dask"), *arguments, *LOOPBACK], cwd=directory, env=ONE_THREAD, **quiet)

    home, *directories = (tmp_path_factory.mktemp("dask") for _ in range(3))
    processes = [start_dask(home, "scheduler", "--port", "0", "--scheduler-file", "address.json")]
    with Client(scheduler_file=str(home / "address.json"), timeout=60) as client:
        address = client.scheduler.address
        for directory in directories:
            processes.append(
                start_dask(directory, "worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", ".")
            )
        client.wait_for_workers(2, timeout=60)
    yield SimpleNamespace(address=address, workers=processes[1:])
    for process in processes:
        if process.poll() is None:
            process.kill()


def write_grid(directory, data, chapter, **grid):
    (path := directory / "grid.yaml").write_text(
        json.dumps({"chapter": chapter, "data": str(data), "preset": "smoke", "grid": grid})
    )
    return path


def test_users_builder_trains_on_the_cluster_as_it_does_locally(cluster, competition, tmp_path, monkeypatch):
    def build_model(class_count):
        return keras.Sequential(
            [keras.layers.Flatten(), keras.layers.Dense(16, "gelu"), keras.layers.Dense(class_count)]
        )

    def predict_test_set(out):
        run = open_smoke_run(competition, tmp_path / out, build_model=build_model, members=3, epochs=2, refit=True)
        run.train_model("mlp", DigitMLP)
        return run.results["mlp"].test

    expected = predict_test_set("local")
    monkeypatch.setenv(SCHEDULER_VARIABLE, cluster.address)
    monkeypatch.setattr("mnist_nb.models.ensemble.train_locally", None)
    np.testing.assert_allclose(predict_test_set("remote"), expected, atol=1e-6)


def test_trials_match_a_serial_run_and_a_failure_stops_no_other(cluster, competition, cli, tmp_path):
    grid, out = (
        write_grid(tmp_path, competition, "mlp", learning_rate=[0.01, 1e30], seed=[1], layers="dense16"),
        tmp_path / "sweep",
    )
    output = cli("sweep", grid, "--scheduler", cluster.address, "--out", out, status=1)
    leaderboard = pd.read_csv(out / "leaderboard.csv")
    assert leaderboard["status"].tolist() == ["ok", "failed"] and "diverged" in output.err
    assert len(list(out.glob("notebooks/*.ipynb"))) == 2
    run = open_smoke_run(competition, tmp_path / "serial", seed=1, learning_rate=0.01, layers="dense16")
    run.train_model("mlp", DigitMLP)
    np.testing.assert_allclose(
        np.load(out / f"predictions/{leaderboard['trial'][0]}.npz")["test"], run.results["mlp"].test, atol=1e-4
    )


def test_worker_with_other_versions_is_refused(cluster, competition, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("mnist_nb.runs.cluster.get_versions", lambda: {"python": "3.14.0", "keras": "3.0.0"})
    grid = write_grid(tmp_path, competition, "svm", C=[1])
    assert "not 3.0.0" in cli("sweep", grid, "--scheduler", cluster.address, "--out", tmp_path / "sweep", status=1).err


def test_trial_of_a_killed_worker_runs_again_elsewhere(cluster, competition, cli, tmp_path):
    grid, out = write_grid(tmp_path, competition, "svm", C=[1, 10]), tmp_path / "sweep"
    sweep = start_command("sweep", grid, "--scheduler", cluster.address, "--out", out)
    wait_until(lambda: next((worker for worker in cluster.workers if worker.children()), None)).kill()
    log = sweep.communicate()[1]
    leaderboard = pd.read_csv(out / "leaderboard.csv")
    assert sweep.returncode == 0 and sorted(leaderboard["C"]) == [1, 10] and set(leaderboard["status"]) == {"ok"}
    assert [log.count(trial) for trial in leaderboard["trial"]] == [1, 1]
    assert (
        cli("predict", competition, "--model", out, "--format", "submission").out
        == (out / "submission.csv").read_text()
    )


def test_enlarged_sweep_runs_only_missing_trials_and_never_mixes_code(competition, cli, tmp_path, monkeypatch):
    out, grid = tmp_path / "sweep", write_grid(tmp_path, competition, "svm", C=[1], seed=[0])
    (tmp_path / "script.py").write_text(
        f"from mnist_nb.sweeps.sweep import sweep\nsweep({str(grid)!r}, out={str(out)!r})"
    )
    run_command(tmp_path / "script.py", program=sys.executable)  # with no __main__ guard
    before = read_files(out / "notebooks")
    output = cli("sweep", write_grid(tmp_path, competition, "svm", C=[1], seed=[0, 1]), "--workers", 2, "--out", out)
    assert "1 of 2 trials" in output.err and before.items() < read_files(out / "notebooks").items()
    assert len(read_json(out / "run.json")["blend"]["weights"]) == 2
    assert (out / "report.html").read_text("utf-8").count("data:image/png") == 3
    monkeypatch.setattr("mnist_nb.sweeps.sweep.hash_code", lambda notebooks: "edited")
    assert "differs in: code" in cli("sweep", grid, "--out", out, status=1).err


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
def test_interrupt_stops_the_trials_without_a_traceback(competition, tmp_path):
    grid = write_grid(tmp_path, competition, "mlp", epochs=[10_000], seed=[0, 1, 2])
    enable_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    sweep = start_command("sweep", grid, "--workers", 2, "--out", tmp_path / "sweep", preexec_fn=enable_interrupts)
    wait_until(lambda: sum(child.cpu_times().user > 2 for child in psutil.Process(sweep.pid).children()) == 2)
    kernels = psutil.Process(sweep.pid).children()
    sweep.send_signal(signal.SIGINT)
    assert "Traceback" not in sweep.communicate(timeout=60)[1] and sweep.returncode == 130
    assert all(map(has_exited, kernels))


@pytest.mark.parametrize(("protocol", "advice"), [("tcp", "dask scheduler"), ("tls", "certificates")])
def test_unreachable_scheduler(protocol, advice, competition, cli, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"{protocol}://127.0.0.1:{closed.getsockname()[1]}"
        output = cli("sweep", write_grid(tmp_path, competition, "svm", C=[1]), "--scheduler", address, status=1)
    assert "No Dask scheduler answers" in output.err and advice in output.err
