"""Saving replaces only the package's own files, and loading runs and reads nothing else."""

import os
import shutil
import sys

import numpy as np
import onnx
import pytest

from mnist_nb.errors import InputError
from mnist_nb.files import get_asset_path, read_json, write_text
from mnist_nb.handwriting.recipe import train_bundled
from mnist_nb.predict import load_model
from mnist_nb.svm import DigitSVM
from tests.support import ROOT, read_files, run_command


@pytest.fixture(scope="module")
def model(train):
    return DigitSVM.from_preset("smoke").fit(train.images[:300], train.labels[:300])


@pytest.mark.parametrize("record", [None, '{"format": "layers-model"}', '{"format": 1}', "[1]", "not JSON"])
def test_foreign_directory_is_refused(record, model, tmp_path):
    write_text(tmp_path / ".git" / "HEAD", "mine")
    if record:
        write_text(tmp_path / "model.json", record)
    before = read_files(tmp_path)
    with pytest.raises(InputError, match="not a saved model"):
        model.save(tmp_path)
    assert read_files(tmp_path) == before


def test_saving_over_a_released_model_keeps_the_users_files(model, tmp_path):
    directory = shutil.copytree(ROOT / "tests/saved/9410f35/run/models/cnn", tmp_path / "model")
    write_text(directory / "notes" / "ideas.txt", "mine")
    for _ in range(2):
        model.save(directory)
        assert {path.name for path in read_files(directory)} == {"model.json", "svm.npz", "trained_on.npy", "ideas.txt"}


def test_foreign_file_with_a_models_name_is_kept(model, tmp_path):
    directory = model.save(tmp_path / "model")
    write_text(directory / "model.json", (directory / "model.json").read_text().replace("svm.npz", "network.onnx"))
    with pytest.raises(InputError, match="not part of the saved model"):
        model.save(directory)


def test_train_bundled_keeps_another_model(model, tmp_path):
    before = read_files(model.save(tmp_path))
    with pytest.raises(InputError, match="another kind of model"):
        train_bundled(tmp_path)
    assert read_files(tmp_path) == before


def test_home_directory_and_long_names(model, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    assert model.save("~/" + "m" * 100) == tmp_path / ("m" * 100)
    write_text(path := tmp_path / ("n" * 250 + ".csv"), "text")
    assert path.read_text() == "text"


def test_labels_that_are_not_digits_cannot_be_saved(train, tmp_path):
    model = DigitSVM.from_preset("smoke").fit(train.images[:100], np.where(train.labels[:100] % 2, "odd", "even"))
    assert set(model.predict(train.images[:100])) == {"odd", "even"}
    with pytest.raises(InputError, match="'even' is not a number"):
        model.save(tmp_path)


def test_svm_saved_with_other_feature_code_is_refused(model, tmp_path, monkeypatch):
    model.save(tmp_path)
    monkeypatch.setattr("mnist_nb.svm.POOLING", np.eye(9, 28, dtype=np.float32))
    with pytest.raises(InputError, match="other feature code"):
        load_model(tmp_path)


def test_digit_recognizer_predicts_only_digits():
    assert load_model(get_asset_path("model")).predict_proba(np.eye(28)[::-1] + np.eye(28) > 0).shape == (1, 10)


def test_graph_with_external_data_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/saved/9410f35/run/models/mlp", tmp_path / "model"))
    onnx.save(onnx.load("network.onnx"), "network.onnx", save_as_external_data=True, location="private.bin")
    with pytest.raises(InputError, match="external data"):
        load_model(".")


def test_newer_format_and_pickles_are_refused(cli, tmp_path):
    (tmp_path / "model.json").write_text('{"format": 99}')
    assert "Upgrade mnist-nb" in cli("predict", "mnist", "--model", tmp_path, status=1).err
    (tmp_path / "model.json").write_text('{"format": 1}')
    np.savez(tmp_path / "svm.npz", features=np.array([{}]))
    assert "corrupt" in cli("predict", "mnist", "--model", tmp_path, status=1).err


def test_inference_writes_no_telemetry(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_", "CI"))}
    code = "from mnist_nb.predict import load_model; import numpy as np; load_model().predict(np.eye(28))"
    run_command("-c", code, program=sys.executable, env=environment | {"HOME": str(tmp_path)}, cwd=tmp_path)
    assert not any(tmp_path.iterdir())


def test_record_names_the_hyperparameters(model, tmp_path):
    assert read_json(model.save(tmp_path) / "model.json")["parameters"]["components"] == 40
