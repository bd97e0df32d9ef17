"""The whole job through papermill, and what can be done with its directory."""

import json
import re
import shutil
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from mnist_nb.files import read_json, write_json, write_text
from mnist_nb.predict import load_model
from mnist_nb.runs.comparison import compare_runs
from mnist_nb.runs.directory import lock_directory
from tests.formats import make_table
from tests.support import TWO_KERNELS, read_files, read_submission, run_command

ODD_NAME = {"linux": "forms <b>&'{x}\udcffé", "win32": "forms é"}.get(sys.platform, "forms <b>&'{x}é")  # not UTF-8


@pytest.fixture(scope="module")
def arguments(competition, tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    with zipfile.ZipFile(data := directory / f"{ODD_NAME}.zip", "w") as archive:
        for file in competition.iterdir():
            archive.write(file, file.name)
    assignments = ["-p", "cnn.epochs=3", "-p", "svm.C=5", "-p", "preprocessing.save_cropped=true"]
    return [
        "run",
        "--data",
        data,
        "--preset",
        "smoke",
        "--seed",
        3,
        "--folds",
        2,
        *assignments,
        "--out",
        directory / "run",
    ]


@pytest.fixture(scope="module")
def run(arguments):
    """Started among files and settings that must not reach its kernel."""
    directory = arguments[-1].parent
    write_text(directory / "sklearn.py", "raise SystemExit('shadowed')")
    write_text(
        directory / "ipython/profile_default/ipython_kernel_config.py", "c.InlineBackend.figure_formats = ['svg']"
    )
    result = run_command(*arguments, cwd=directory, env=TWO_KERNELS | {"IPYTHONDIR": str(directory / "ipython")})
    assert "submission.csv" in result.stdout and "cross-validated" in result.stdout and "[5/6] cnn" in result.stderr
    assert result.stderr.count("Training on ") == 1
    return arguments[-1]


def test_each_file_is_recorded_for_the_chapter_that_wrote_it(run):
    record = read_json(run / "run.json")
    assert {*record["files"], "run.json", ".lock"} >= {path.relative_to(run).as_posix() for path in run.rglob("*.*")}
    for name in ("svm", "mlp", "cnn"):
        assert {f"predictions/{name}.npz", f"models/{name}/model.json"} <= set(record["outputs"][name])
    assert "tensorflow" in record["device"]


def test_cascade_gives_the_digits_of_the_whole_ensemble(run, mnist, tmp_path):
    record = read_json((copy := shutil.copytree(run, tmp_path / "run")) / "run.json")
    write_json(copy / "run.json", record | {"blend": {"weights": {"cnn": 1, "svm": 0.7}, "temperature": 1}})
    model, images = load_model(copy), mnist.test.images[:2000]
    exact, cascaded = model.probabilities(images), model.cascade(images)
    assert np.array_equal(exact.argmax(axis=1), cascaded.argmax(axis=1))
    assert 0.2 < np.isclose(exact, cascaded, atol=1e-6).all(axis=1).mean() < 0.9
    write_json(copy / "run.json", record | {"blend": {"weights": {"cnn": 1, "svm": 1}, "temperature": 1}})
    assert load_model(copy).cascade is None


def test_directory_is_complete(run):
    names = {path.name for path in run.iterdir()} - {".lock", "cropped.csv"}
    assert names == {"report.html", "submission.csv", "metrics.json", "run.json", "notebooks", "models", "predictions"}
    assert len(list(run.glob("notebooks/*.ipynb"))) == 6
    assert {path.suffix for path in run.glob("models/*/*")} == {".json", ".npy", ".npz", ".onnx", ".keras"}
    assert set(np.loadtxt(run / "cropped.csv", int, delimiter=",", skiprows=1)[:, 1:].ravel()) == {0, 255}


def test_submission_is_valid_and_accurate(run, mnist, cli, competition):
    assert np.mean(read_submission(run / "submission.csv") == mnist.test.labels[:500]) > 0.95
    cli("check", run / "submission.csv", "--data", competition)


def test_parameters_reach_their_notebooks(run):
    cnn, svm = (read_json(run / "models" / name / "model.json")["parameters"] for name in ("cnn", "svm"))
    assert (cnn["epochs"], cnn["random_state"], svm["C"]) == (3, 3, 5)


@pytest.mark.parametrize("name", ["svm", "mlp", "cnn", "ensemble"])
def test_out_of_fold_predictions_join_to_the_source(name, run, train):
    table = pd.read_csv(run / "predictions" / f"{name}-oof.csv")
    accuracy = np.mean(table.iloc[:, -10:].to_numpy().argmax(axis=1) == train.labels)
    assert table["label"].tolist() == train.labels.tolist() and table["fold"].value_counts().tolist() == [750, 750]
    assert (
        0.75
        < accuracy
        == pytest.approx(read_json(run / "metrics.json")["models"][name]["cross_validation"]["accuracy"])
    )
    assert accuracy < 0.995


def test_stored_predictions_have_their_indices_and_labels(run, train):
    saved = np.load(run / "predictions" / "svm.npz")
    for part in ("validation", "labelled"):
        np.testing.assert_array_equal(saved[f"{part}_labels"], train.labels[saved[f"{part}_indices"]])
        assert np.mean(saved[part].argmax(axis=1) == saved[f"{part}_labels"]) > 0.95


def test_report_is_offline_complete_and_escaped(run):
    html = (run / "report.html").read_text("utf-8")
    assert html.count("data:image/png") > 35 and html.count("<h3>Findings") == 6 and html.count("Stored results") == 4
    assert not re.search(r'src="(?!data:)|href="(?!data:|#)|<script|#\||Warning|assert |Exercises|forms <b>', html)
    assert "é.zip" in html


def test_predict_agrees_with_the_run_and_imports_no_keras(run, competition):
    code = "import sys; from mnist_nb.cli.main import main; main(sys.argv[1:]); assert 'keras' not in sys.modules"
    result = run_command(
        "-c", code, "predict", competition, "--model", run, "--format", "submission", program=sys.executable
    )
    assert result.stdout == (run / "submission.csv").read_text()


def test_evaluate_leaves_out_training_images(run, cli, mnist, tmp_path):
    np.save(tmp_path / "mixed.npy", make_table(mnist.train[1000:2000]))
    scores = json.loads(cli("evaluate", tmp_path / "mixed.npy", "--model", run, "--format", "json").out)
    assert scores["left_out"] + scores["images"] == 1000 and 430 < scores["left_out"] <= 500


@pytest.mark.parametrize(("overlap_count", "status"), [(3, 0), (300, 1)])
def test_leak_is_refused_but_not_a_few_duplicates(overlap_count, status, run, cli, mnist, tmp_path):
    np.save(tmp_path / "test.npy", mnist.train.images[1500 - overlap_count : 2500])
    out = tmp_path / "submission.csv"
    output = cli(
        "predict", tmp_path / "test.npy", "--model", run, "--format", "submission", "--out", out, status=status
    )
    assert out.exists() != bool(status) and ("mnist-nb run --data" in output.err) == bool(status)


def test_finished_run_is_not_changed_without_force(run, arguments, cli, monkeypatch):
    before = read_files(run)
    assert "finished already" in cli(*arguments).err
    assert "differs in: seed" in cli(*arguments, "--seed", 4, status=1).err
    assert "differs in: data" in cli(*arguments, "--data", "mnist", status=1).err
    assert "differs in: parameters" in cli(*arguments, "-p", "mlp.epochs=1", status=1).err
    assert "Did you mean" in cli(*arguments, "--force", "-p", "cnn.epocs=1", status=1).err
    assert "is part of the run" in cli(*arguments, "--force", "--data", run / "cropped.csv", status=1).err
    with lock_directory(run):
        assert "in use by another run" in cli(*arguments, "--force", status=1).err
    monkeypatch.setattr("mnist_nb.runs.pipeline.hash_code", lambda notebooks: "edited")
    assert "differs in: code" in cli(*arguments, status=1).err
    assert read_files(run) == before


def test_deleted_submission_is_written_again(run, arguments, cli, tmp_path):
    (copy := shutil.copytree(run, tmp_path / "run")).joinpath("submission.csv").unlink()
    assert "Resuming with the chapters evaluation" in cli(*arguments, "--out", copy).err
    assert (copy / "submission.csv").read_bytes() == (run / "submission.csv").read_bytes()


def test_force_keeps_the_users_files_and_compare_pairs_the_runs(run, competition, cli, tmp_path):
    copy, own_files = shutil.copytree(run, tmp_path / "run"), ["notebooks/07_mine.ipynb", "models/svm/notes.txt"]
    for name in own_files:
        write_text(copy / name, "mine")
    cli(
        "run",
        "--data",
        competition,
        "--preset",
        "smoke",
        "--models",
        "svm",
        "-p",
        "svm.components=3",
        "--out",
        copy,
        "--force",
    )
    assert [(copy / name).read_text() for name in own_files] == ["mine"] * 2 and not (copy / "models/cnn").exists()
    table = compare_runs(copy, run)
    assert (
        table.index.tolist() == [str(run), str(copy)]
        and table["against"].iloc[1] == str(run)
        and table["p"].iloc[1] < 0.001
    )
    assert "95% interval" in cli("compare", copy, run).out
    assert "is not a run" in cli("compare", run, tmp_path, status=1).err


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ("-p cnn.epochs=many", "must be an integer"),
        ("-p cnn.epochs=0", "from 1 up"),
        ("-p cnn.layers=conv", "unknown layer 'conv'"),
        ("-p cnn.study=maybe", "true or false"),
        ("-p cn.epochs=1", "Did you mean 'cnn'"),
        ("-p epochs=1", "CHAPTER.NAME=VALUE"),
        ("--preset fast", "Unknown preset"),
        ("--folds 1", "at least 2"),
    ],
)
def test_mistake_is_refused_before_anything_runs(mistake, cause, cli, tmp_path):
    assert cause in cli("run", *mistake.split(), "--out", tmp_path / "run", status=1).err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", ["report.html", "run.json"])
def test_foreign_directory_is_left_alone(name, cli, competition, tmp_path):
    write_text(tmp_path / name, '{"format": 1}')
    write_text(tmp_path / "models" / "mine.txt", "mine")
    before = read_files(tmp_path)
    assert "holds other files" in cli("run", "--data", competition, "--out", tmp_path, "--force", status=1).err
    assert read_files(tmp_path) == before
