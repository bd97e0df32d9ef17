"""Runs that are stopped, that fail, or that have nothing to submit."""

import asyncio
import errno
import gc
import io
import os
import signal
import sys
from functools import partial

import nbformat
import numpy as np
import psutil
import pytest
from jupyter_core.utils import ensure_event_loop

from mnist_nb.data.dataset import Dataset
from mnist_nb.errors import InputError
from mnist_nb.evaluation import WeightedEnsemble
from mnist_nb.files import read_json
from mnist_nb.runs.execution import execute_notebook, start_kernel
from mnist_nb.runs.registry import find_chapters
from mnist_nb.runs.split import DataSplit
from mnist_nb.svm import DigitSVM
from tests.formats import HEADER, PIXEL_NAMES, format_csv, make_table
from tests.support import TWO_KERNELS, has_exited, open_smoke_run, run_command, start_command, wait_until


def stop_run(pattern, signal_number, arguments, out, **options):
    """Start a run, stop it once it has written a file that matches `pattern`, and see its kernel exit."""
    enable_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore them
    process = start_command(*arguments, "--out", out, preexec_fn=enable_interrupts, **options)
    wait_until(lambda: any(out.glob(pattern)))
    kernels = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal_number)
    assert "Traceback" not in process.communicate()[1]
    assert kernels and wait_until(lambda: all(map(has_exited, kernels)), 30)
    assert not (out / "submission.csv").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
def test_resumed_run_matches_uninterrupted_run(competition, tmp_path):
    assignments = ["-p", "mlp.epochs=20", "-p", "mlp.layers=dense32 drop10", "-p", "mlp.refit=true"]
    arguments = ["run", "--data", competition, "--preset", "smoke", "--models", "mlp", *assignments]
    uninterrupted, resumed = tmp_path / "uninterrupted", tmp_path / "resumed"
    run_command(*arguments, "--out", uninterrupted)
    stop_run("checkpoints/*/train/epoch-*.npz", signal.SIGKILL, arguments, resumed)
    first_chapter, [key] = (resumed / "notebooks" / "01_eda.ipynb").read_bytes(), resumed.glob("checkpoints/*")
    stop_run("checkpoints/*/refit/epoch-*.npz", signal.SIGINT, arguments, resumed)
    assert list(resumed.glob("checkpoints/*")) == [key]
    assert "Resuming" in run_command(*arguments, "--out", resumed).stderr
    assert (resumed / "notebooks" / "01_eda.ipynb").read_bytes() == first_chapter
    assert (resumed / "submission.csv").read_bytes() == (uninterrupted / "submission.csv").read_bytes()
    np.testing.assert_array_equal(
        *(np.load(run / "predictions" / "mlp.npz")["test"] for run in (uninterrupted, resumed))
    )


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
def test_interrupt_stops_both_kernels(competition, tmp_path):
    arguments = ["run", "--data", competition, "--preset", "smoke", "-p", "mlp.epochs=5000"]
    stop_run("notebooks/01_eda.ipynb", signal.SIGINT, arguments, tmp_path, env=TWO_KERNELS)
    assert "mlp" not in read_json(tmp_path / "run.json").get("outputs", {})


def make_notebook(code):
    notebook = nbformat.read(find_chapters()["eda"], as_version=4)
    notebook.cells[1:] = [nbformat.v4.new_code_cell(code)]
    return nbformat.writes(notebook)


def test_interrupted_notebook_leaves_no_kernel_and_no_traceback(caplog):
    class InterruptingStream(io.StringIO):
        def write(self, text):
            raise KeyboardInterrupt

    notebook = make_notebook("import sys; sys.stderr.write('busy'); sys.stderr.flush()\nwhile True: pass")
    with pytest.raises(KeyboardInterrupt), start_kernel() as manager:
        process = psutil.Process(manager.provisioner.pid)
        execute_notebook(notebook, {}, manager, InterruptingStream())
    assert has_exited(process)
    ensure_event_loop().run_until_complete(asyncio.sleep(1.5))  # nbclient polls its kernel once a second
    gc.collect()
    assert "Traceback" not in caplog.text


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import os; os._exit(9)", "kernel died"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("raise SystemExit", "SystemExit"),
    ],
)
def test_notebook_that_stops_early_names_the_cause(code, cause):
    with start_kernel() as manager:
        assert cause in execute_notebook(make_notebook(code), {}, manager).error


def test_failing_chapter_names_its_notebook(competition, tmp_path):
    assignments = ["-p", "mlp.learning_rate=1e30", "-p", "mlp.layers=dense8", "--models", "mlp"]
    arguments = ["run", "--data", competition, "--preset", "smoke", *assignments, "--out", tmp_path]
    result = run_command(*arguments, status=1, env=TWO_KERNELS)
    notebook = tmp_path / "notebooks" / "04_mlp.ipynb"
    assert "Lower the learning rate" in result.stderr and str(notebook) in result.stderr and notebook.exists()


def submit_svm(data, out):
    run = open_smoke_run(data, out)
    run.load_or_train_models("svm")
    return run.write_submission(WeightedEnsemble({"svm": 1.0}))


def test_full_disk_names_the_path_and_leaves_no_partial_file(competition, tmp_path, monkeypatch):
    def write_partially(path, data):
        path.write_text("PK")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"space.*models"):
        patch.setattr("pathlib.Path.write_bytes", write_partially)
        submit_svm(competition, tmp_path)
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} <= {".lock", "run.json"}
    assert "submission.csv" in submit_svm(competition, tmp_path)


def test_model_from_other_code_is_trained_again(competition, tmp_path, monkeypatch):
    def count_errors():
        (run := open_smoke_run(competition, tmp_path)).load_or_train_models("svm")
        return round((1 - run.get_accuracy("svm")) * len(run.validation))

    open_smoke_run(competition, tmp_path, components=2).train_model("svm", DigitSVM)
    assert count_errors() > 30
    for module in ("run", "training"):
        monkeypatch.setattr(f"mnist_nb.runs.{module}.IMPORTED_CODE_HASH", "edited")
    assert count_errors() < 10


def test_papermill_strings_are_converted_or_refused(competition, tmp_path):
    assert open_smoke_run(competition, tmp_path, save_cropped="false").namespace["save_cropped"] is False
    with pytest.raises(InputError, match="save_cropped must be true or false"):
        open_smoke_run(competition, tmp_path, save_cropped="no")


def test_submission_keeps_the_ids_and_the_header(mnist, cli, tmp_path):
    ids = np.random.default_rng(0).permutation(100)
    (data := tmp_path / "data").mkdir()
    (data / "train.csv").write_text(format_csv(make_table(mnist.train[:500]), HEADER))
    (data / "test.csv").write_text(
        format_csv(np.column_stack([ids, mnist.test.images[ids].reshape(-1, 784)]), ["id", *PIXEL_NAMES])
    )
    (data / "sample_submission.csv").write_text(format_csv([(index, 0) for index in range(100)], ["id", "label"]))
    submit_svm(data, tmp_path / "run")
    cli("check", submission := tmp_path / "run" / "submission.csv", "--data", data)
    rows = np.loadtxt(submission, int, delimiter=",", skiprows=1)
    assert (
        submission.read_text().startswith("id,label\n") and np.mean(rows[:, 1] == mnist.test.labels[rows[:, 0]]) > 0.9
    )


def test_source_without_a_test_set_has_nothing_to_submit(mnist, tmp_path):
    np.save(tmp_path / "forms.npy", make_table(mnist.train[:500]))
    assert "nothing to submit" in submit_svm(tmp_path / "forms.npy", tmp_path / "run")
    assert read_json(tmp_path / "run" / "metrics.json")["scored_on"] == "test"


def test_run_scores_unseen_images_only_and_submits_no_leak(mnist, tmp_path):
    train, test = mnist.train[:500], mnist.train[400:700]
    np.savez(tmp_path / "a.npz", x_train=train.images, y_train=train.labels, x_test=test.images, y_test=test.labels)
    assert "No submission" in submit_svm(tmp_path / "a.npz", tmp_path / "run")
    metrics = read_json(tmp_path / "run" / "metrics.json")
    assert (metrics["left_out"], metrics["submission"]["test"]["images"]) == (100, 200)
    assert not (tmp_path / "run" / "submission.csv").exists()


def test_duplicates_are_never_on_both_sides_of_the_split(mnist):
    split = DataSplit(Dataset(mnist.train[np.arange(900) % 300]), seed=0)
    parts = [{image.tobytes() for image in part.images} for part in (split.train, split.validation, split.test)]
    assert sum(map(len, parts)) == len(set.union(*parts)) == 300
