"""Reading `labels.csv`, and `evaluate` on labelled numbers."""

import json
import shutil

import pytest
from PIL import Image

from mnist_nb.errors import InputError
from mnist_nb.handwriting.labelled_numbers import load_labelled_numbers
from mnist_nb.predict import evaluate
from tests.lines import render_line, write_labelled_set

TEXTS = ["0072", "3,75", "-42"]


@pytest.fixture
def directory(tmp_path):
    return write_labelled_set(tmp_path / "numbers", [render_line(text) for text in TEXTS], TEXTS)


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffText;File\r\n0072;0.png\r\n\r\n3,75;1.PNG\r\n;\r\n−42;./2.png\r\n",
        'My labels, 2024\n\nfile, text, writer\n0.png, 0072, a\n1.png, "3,75", b\n2.png, \'-42\n',
        "file\ttext\n0.png\t0072\n1.png\t3,75\n2.png\t-42\n0.png\t0072\n3.png\t\n",
    ],
)
def test_label_file_variants_give_same_texts(directory, content):
    (directory / "labels.csv").write_text(content, encoding="utf-8", newline="")
    assert load_labelled_numbers(directory).texts == TEXTS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("file,text\n1.png,3,75\n", "row 2: found 3 columns, not 2"),
        ("file,text\n9.png,1\n", "row 2: there is no image '9.png'"),
        ("file,text\n../numbers/0.png,1\n", "there is no image"),
        ("file,text\n0.png,1\n0.png,2\n", "row 3: '0.png' has two labels"),
        ("file,text\n0.png,1.23457E+11\n", "a spreadsheet has rounded"),
        (f"file,text\n0.png,{'1' * 33}\n", "limit of 32 characters"),
        ("image,text\n0.png,1\n", "no header with the columns"),
        ("file,text\n", "found no labelled numbers"),
    ],
)
def test_invalid_label_file_raises_input_error(directory, content, message):
    (directory / "labels.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        evaluate(directory)


def test_archive_and_label_file_path_equal_directory(directory):
    archive = shutil.make_archive(directory.with_name("set"), "zip", directory.parent, directory.name)
    assert evaluate(archive) == evaluate(directory / "labels.csv") == evaluate(directory)


def test_light_on_dark_image_is_inverted(directory):
    Image.fromarray(255 - render_line(TEXTS[0])).save(directory / "0.png")
    assert (load_labelled_numbers(directory).crops[0] == render_line(TEXTS[0])).all()


def test_evaluate_reports_number_metrics(directory, cli):
    (directory / "labels.csv").write_text("file,text\n0.png,0072\n1.png,375\n2.png,48\n")
    metrics = json.loads(cli("evaluate", directory, "--format", "json").out)
    assert (metrics["numbers"], metrics["errors"], metrics["character_error_rate"]) == (3, 1, pytest.approx(1 / 9))
    assert metrics["ok_errors"] == 1 and "," in metrics["ignored_characters"]
    assert "66.67% of whole numbers" in cli("evaluate", directory).out
