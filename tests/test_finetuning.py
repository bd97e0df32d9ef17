"""`mnist-nb finetune`, and chapter 7 under papermill."""

import json

import nbformat
import numpy as np
import papermill
import pytest
from PIL import Image

from mnist_nb.handwriting import finetuning
from mnist_nb.handwriting.number_model import load_adapter, load_network
from mnist_nb.handwriting.number_recognizer import load_number_recognizer
from mnist_nb.handwriting.rows import read_page
from mnist_nb.predict import evaluate, predict
from tests.lines import render_line, write_labelled_set
from tests.support import ROOT


def write_digit_directories(directory, images, labels):
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        (directory / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(255 - image).resize((56, 56)).save(directory / str(label) / f"{index}.png")
    return directory


def test_finetuning_learns_unfamiliar_digits(mnist, tmp_path, cli):
    """The writer's 3 is mirrored, which neither bundled model can read."""
    digits = mnist.test[np.isin(mnist.test.labels, [3, 7])][:90]
    images = np.where((digits.labels == 3)[:, None, None], digits.images[:, :, ::-1], digits.images)
    training = write_digit_directories(tmp_path / "training", images[:60], digits.labels[:60])
    test = write_digit_directories(tmp_path / "test", images[60:], digits.labels[60:])
    model = tmp_path / "model"
    result = json.loads(cli("finetune", training, "--out", model, "--steps", 30, "--format", "json").out)
    assert result["has_improved"] and result["training_count"] + result["after"]["numbers"] == 60
    assert evaluate(test, model)["accuracy"] > max(evaluate(test)["accuracy"], 0.85)
    assert evaluate(training, model)["left_out"] == result["training_count"]
    threes = sorted((test / "3").iterdir())
    assert np.mean([prediction.digit == 3 for prediction in predict(*threes, model=model)]) > 0.7
    assert np.mean([read_page(path, model).text == "3" for path in threes]) > 0.7
    assert load_number_recognizer(model).recognize([render_line("-24.6")])[0].text == "-24.6"
    numbers = write_labelled_set(
        tmp_path / "numbers", [np.asarray(Image.open(path)) for path in training.glob("*/*")], "3" * 60
    )
    assert evaluate(numbers, model)["left_out"] == result["training_count"]


def test_finetuning_reports_no_improvement(tmp_path, cli, monkeypatch):
    monkeypatch.setattr(finetuning, "finetune_networks", lambda *arguments: (load_network(), load_adapter()))
    texts = [f"{value}.5" for value in range(20, 44)]
    source = write_labelled_set(
        tmp_path / "numbers", [render_line(text) for text in texts], [text.replace(".", "") for text in texts]
    )
    output = cli("finetune", source, "--out", tmp_path / "model")
    assert "did not help" in output.err and "100.0%  100.0%" in output.out


def test_invalid_input_is_refused_before_training(tmp_path, cli):
    source = write_labelled_set(tmp_path / "numbers", [render_line("12")] * 30, ["12"] * 30)
    model = tmp_path / "model"
    assert "needs 20 distinct labelled images, got 1" in cli("finetune", source, "--out", model, status=1).err
    assert "is not a saved model" in cli("finetune", source, "--out", source, status=1).err
    assert "steps: expected a positive" in cli("finetune", source, "--out", model, "--steps", 0, status=1).err
    (source / "labels.csv").unlink()
    assert "has no label" in cli("finetune", source, "--out", model, status=1).err
    assert not model.exists() and len(list(source.iterdir())) == 30


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_chapter_7_trains_and_saves_under_papermill(tmp_path):
    source = write_labelled_set(tmp_path / "numbers", [render_line("1234")], ["1234"])
    parameters = {
        "filters": 8,
        "epochs": 2,
        "steps_per_epoch": 4,
        "batch_size": 4,
        "adapter_lines": 8,
        "test_count": 16,
        "real_fraction": 0.3,
    }
    parameters |= {"out": str(tmp_path / "model"), "real_numbers": [str(source)]}
    notebook = nbformat.read(ROOT / "nbs" / "07_number-recognition.ipynb", as_version=4)
    assert sum("solution" in cell.metadata.get("tags", []) for cell in notebook.cells) == 4
    papermill.execute_notebook(
        notebook, tmp_path / "07.ipynb", parameters, kernel_name="python3", cwd=tmp_path, progress_bar=False
    )
    assert len(load_number_recognizer(tmp_path / "model").recognize([render_line("1234")])) == 1
