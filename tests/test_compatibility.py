"""Runs, sweeps and models of every released format still open."""

import shutil

import numpy as np
import pytest

from mnist_nb.files import read_json
from mnist_nb.predict import evaluate, load_model
from mnist_nb.runs.comparison import compare_runs
from mnist_nb.runs.directory import RunDirectory
from tests.support import ROOT, read_files, read_submission

SAVED = sorted(path.parent for path in (ROOT / "tests" / "saved").rglob("run.json"))


@pytest.mark.parametrize("directory", SAVED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_saved_run_opens_whole(directory, mnist):
    images = mnist.test.images[:100]
    np.testing.assert_array_equal(load_model(directory).predict(images), read_submission(directory / "submission.csv"))
    for path in (directory / "models").iterdir():
        expected = np.load(directory / "predictions" / f"{path.name}.npz")["test"]
        np.testing.assert_allclose(load_model(path).predict_proba(images), expected, atol=1e-3)
    table = np.column_stack([mnist.train.labels[100:300], mnist.train.images[100:300].reshape(-1, 784)])
    assert 85 < evaluate(table, model=directory)["left_out"] <= 100
    metrics = read_json(directory / "metrics.json")
    assert compare_runs(directory)["accuracy"].item() == metrics["submission"][metrics["scored_on"]]["accuracy"]


@pytest.mark.parametrize("name", ["run", "sweep"])
def test_replacing_a_format_1_directory_deletes_only_its_files(name, tmp_path):
    path = shutil.copytree(ROOT / "tests/saved/9410f35" / name, tmp_path / name)
    (path / "models" / "notes.txt").write_text("mine")
    RunDirectory(path).claim({"seed": 0}, {"source": "mnist"}, force=True)
    assert {file.name for file in read_files(path)} == {"run.json", "notes.txt"}
