"""The bundled digit classifier on real handwriting. The data is not part of the project: the model card lists it."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mnist_nb.data import load
from mnist_nb.data.archives import SourceFile
from mnist_nb.data.image_directory import list_image_files
from mnist_nb.handwriting.digit_classifier import DigitPrediction, DigitRecognizer, load_digit_recognizer
from mnist_nb.handwriting.recipe import train_bundled
from mnist_nb.handwriting.rows import read_page
from mnist_nb.handwriting.single_digit import read_digit
from mnist_nb.imaging.io import convert_to_grayscale, open_image
from mnist_nb.predict import predict

SYMBOL_FOLDS = [("dot", "plus", "w", "y"), ("minus", "slash", "x", "z")]  # each symbol class is held out once
SHORT_TRAINING = {"epochs": 3, "synthetic": 80_000, "members": 1}


def score_predictions(predictions: Iterable[DigitPrediction], labels: Iterable[int]) -> dict[str, float]:
    """Return the accuracy, and the coverage and error rate of `ok`. A rejected image counts as an error."""
    pairs = zip(predictions, labels, strict=True)
    outcomes = [(digit == label, status == "ok", confidence or 0) for (digit, confidence, status), label in pairs]
    is_correct, is_ok, confidences = np.array(outcomes, float).T
    return {
        "images": len(outcomes),
        "accuracy": is_correct.mean(),
        "ok": is_ok.mean(),
        "ok_wrong": ((1 - is_correct) * is_ok).sum() / is_ok.sum(),
        "confidence": confidences.mean(),
    }


def classify_file(file: SourceFile, recognizer: DigitRecognizer) -> DigitPrediction:
    return read_digit(convert_to_grayscale(open_image(file)[0]), recognizer).prediction


def score_files(files: list[SourceFile]) -> dict[str, float]:
    """Score the bundled classifier on image files whose directory name is their label."""
    predictions = (classify_file(file, load_digit_recognizer()) for file in files)
    return score_predictions(predictions, (int(file.path.parent.name) for file in files))


def list_test_files(source: Path) -> list[SourceFile]:
    """Return the odd-numbered files. The even-numbered ones were used to choose thresholds."""
    return [file for file in list_image_files(source) if int(file.path.stem[-1]) % 2]


def compute_edit_distance(first: str, second: str) -> int:
    distances = list(range(len(second) + 1))
    for row_index, character in enumerate(first, start=1):
        previous, distances = distances, [row_index]
        for index, other in enumerate(second):
            distances.append(min(distances[-1] + 1, previous[index + 1] + 1, previous[index] + (character != other)))
    return distances[-1]


def score_pages(directory: Path) -> dict[str, float]:
    """Return 1 minus the character error rate of `read`. Punctuation is not labelled, but a `?` is an error."""
    with (directory / "truth.tsv").open(encoding="utf-8") as file:
        expected = {row["file"]: row["rows"].replace("/", "") for row in csv.DictReader(file, delimiter="\t")}
    texts = {name: re.sub(r"[^\d?]", "", read_page(directory / name).text) for name in expected}
    error_count = sum(compute_edit_distance(texts[name], expected[name]) for name in expected)
    digit_count = sum(map(len, expected.values()))
    return {"pages": len(expected), "digits": digit_count, "accuracy": 1 - error_count / digit_count}


def generate_blank_images(count: int = 60) -> Iterator[np.ndarray]:
    """Yield noisy, unevenly lit images of plain, ruled and squared paper."""
    rng = np.random.default_rng(0)
    y, x = np.indices((600, 800))
    for index in range(count):
        light = rng.uniform(120, 240) * (1 - rng.uniform(0, 0.5) / (1 + np.exp((x - y - rng.uniform(0, 400)) / 30)))
        slope, pitch = rng.uniform(-0.05, 0.05), rng.integers(30, 90)
        lines = [(y + slope * x) % pitch < 2, (x - slope * y) % pitch < 2][: index % 3]
        image = light * (1 - rng.uniform(0.1, 0.6) * np.any(lines, axis=0)) + rng.normal(0, rng.uniform(1, 6), x.shape)
        yield image.clip(0, 255).astype(np.uint8)


def measure_handwriting(data_directory: Path, temporary_directory: Path) -> dict[str, Any]:
    """Measure `predict` on single digits and blank images, and `read` on rows of separate digits."""
    recognizer, usps = load_digit_recognizer(), np.load(data_directory / "measure/usps-test.npz")
    usps_predictions = (read_digit(image, recognizer).prediction for image in usps["x_test"])
    mnist_predictions = (DigitPrediction(one.digit, one.confidence, one.status) for one in predict("mnist"))
    sets = {
        "Pen scans": score_files(list_test_files(data_directory / "measure/pen-scans.zip")),
        "Home-made photos and drawings": score_files(list_test_files(data_directory / "measure/home-made.zip")),
        "Paint-program drawings": score_files(list_image_files(data_directory / "train/hwd1000.zip")[1::10]),
        "Continental digits": score_files(list_image_files(data_directory / "train/bhmsds-digits.zip")[1::10]),
        "USPS test set": score_predictions(usps_predictions, usps["y_test"]),
        "MNIST test set": score_predictions(mnist_predictions, load().test.labels),
    }
    is_rejected = [read_digit(image, recognizer).prediction.status == "no-digit" for image in generate_blank_images()]
    return {"sets": sets, "pages": score_pages(data_directory / "pages"), "blank": np.mean(is_rejected)}


def measure_symbols(data_directory: Path, temporary_directory: Path) -> dict[str, Any]:
    """Measure the fraction of each symbol class that is not `ok`, after a short training without that class."""
    files, fractions = list_image_files(data_directory / "train/bhmsds-symbols.zip"), {}
    collections = sorted((data_directory / "train").glob("*.zip"))
    for index, symbols in enumerate(SYMBOL_FOLDS):
        model_directory = temporary_directory / str(index)
        train_bundled(model_directory, collections, left_out=symbols, **SHORT_TRAINING)
        recognizer = load_digit_recognizer(model_directory)
        for symbol in symbols:
            predictions = [classify_file(file, recognizer) for file in files if file.path.parent.name == symbol]
            fractions[symbol] = np.mean([prediction.status != "ok" for prediction in predictions])
    return {"not_ok": fractions}
