"""Whole handwritten numbers, beside PP-OCRv6. The data is not part of the project: the model card lists it.

The data directory holds NAME.zip for each of `SETS`. Their `labels.csv` has a column `split`: `test` is only scored,
and `validation` is what the fine-tuning rows train on.
"""

import csv
import re
import time
import zipfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import cv2
import numpy as np

from benchmarks.processes import MNIST_NB, measure_command
from mnist_nb.handwriting.decoding import CLASS_INDICES, UNKNOWN, decode_greedy, extract_digits
from mnist_nb.handwriting.labelled_numbers import load_labelled_numbers
from mnist_nb.handwriting.line_normalization import normalize_line
from mnist_nb.handwriting.number_recognizer import NumberRecognizer, load_number_recognizer
from mnist_nb.handwriting.pretrained_recognizer import HOMOGLYPHS, load_pretrained_recognizer
from mnist_nb.handwriting.rows import read_pages
from mnist_nb.progress import show_progress

type Result = tuple[str, bool]  # a text, and whether it is marked ok


def parse_value(text: str) -> float | None:
    """The decimal value in `text`, ignoring brackets, letters and trailing marks."""
    match = re.fullmatch(r"(\d*\.?\d+)[.,-]*", re.sub(r"[^\d.,-]", "", text).replace(",", "."))
    return float(match[1]) if match else None


SETS: dict[str, Callable[[str], Any]] = {  # each with what is compared
    "cheques-a": extract_digits,
    "cheques-b": extract_digits,
    "ten-digit-strings": extract_digits,
    "rainfall-cells": parse_value,
    "tablet-strings": lambda text: "".join(text.split()),
}


def extract_split(
    data_directory: Path, name: str, split: str, directory: Path, count: int | None = None
) -> dict[Path, str]:
    """Write the first `count` images of a split to `directory` as a labelled set, and return their texts."""
    with zipfile.ZipFile(data_directory / f"{name}.zip") as archive:
        rows = [
            row for row in csv.DictReader(archive.read("labels.csv").decode().splitlines()) if row["split"] == split
        ]
        texts = {row["file"]: row["text"] for row in rows[:count]}
        archive.extractall(directory, texts)
    with (directory / "labels.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("file", "text"), *texts.items()])
    return {directory / file: text for file, text in texts.items()}


def score_results(name: str, results: Sequence[Result], texts: Sequence[str]) -> dict[str, float]:
    """The accuracy, the fraction marked ok, and the error rate among those."""
    is_right = np.array(
        [SETS[name](text) == SETS[name](label) for (text, _), label in zip(results, texts, strict=True)]
    )
    is_ok = np.array([ok for _, ok in results])
    return {
        "accuracy": is_right.mean(),
        "ok": is_ok.mean(),
        "ok_wrong": (is_ok & ~is_right).sum() / max(is_ok.sum(), 1),
    }


def read_files(paths: Iterable[Path], model: Path | None = None) -> list[Result]:
    """The results of `read`. One is ok only if every number in its image is."""
    return [
        (page.text, {number["status"] for row in page.rows for number in row["numbers"]} == {"ok"})
        for page in read_pages(*paths, model=model)
    ]


def recognize_crops(recognizer: NumberRecognizer, crops: Sequence[np.ndarray]) -> list[Result]:
    return [(prediction.text, prediction.status == "ok") for prediction in recognizer.recognize(crops)]


def create_peer() -> Callable[[Sequence[np.ndarray]], list[str]]:
    """PP-OCRv6 as `rapidocr` runs it on a batch of crops, on one thread, with homoglyphs mapped to digits."""
    from rapidocr import RapidOCR
    from rapidocr.ch_ppocr_rec import TextRecInput

    engine = RapidOCR(params={"EngineConfig.onnxruntime.intra_op_num_threads": 1, "Global.log_level": "error"})
    engine(np.full((48, 96, 3), 255, np.uint8), use_det=False, use_cls=False)  # loads the model
    table = str.maketrans({source: target for target, sources in HOMOGLYPHS.items() for source in sources})

    def recognize(crops: Sequence[np.ndarray]) -> list[str]:
        images = [cv2.cvtColor(crop, cv2.COLOR_GRAY2BGR) for crop in crops]
        return [text.translate(table) for text in engine.text_rec(TextRecInput(img=images)).txts]

    return recognize


def recognize_restricted(crop: np.ndarray) -> str:
    """PP-OCRv6's text when it may only write digits and punctuation."""
    probabilities = load_pretrained_recognizer().predict_line(crop, detect_words=False).frames
    probabilities[:, CLASS_INDICES[UNKNOWN]] = 0
    return decode_greedy(probabilities)[0]


def recognize_with_adapter(recognizer: NumberRecognizer, crop: np.ndarray) -> str:
    line = normalize_line(crop)
    return decode_greedy(recognizer.predict_pretrained(crop[line.rows, line.columns])[1])[0]


def measure_accuracy(data_directory: Path, temporary_directory: Path, split: str = "test") -> dict[str, Any]:
    """The scores of the peer, of each of our models alone, and of `read`, which combines them, on each set."""
    peer, pair, sets = create_peer(), load_number_recognizer(), {}
    for name in show_progress("scoring", SETS):
        texts = extract_split(data_directory, name, split, temporary_directory / name)
        crops = load_labelled_numbers(temporary_directory / name).crops
        results = {
            "peer": [(text, False) for text in peer(crops)],
            "peer_restricted": [(recognize_restricted(crop), False) for crop in crops],
            "adapter": [(recognize_with_adapter(pair, crop), False) for crop in crops],
            "network": recognize_crops(replace(pair, use_pretrained=False), crops),
            "read": read_files(texts),
        }
        scores = {system: score_results(name, values, list(texts.values())) for system, values in results.items()}
        sets[name] = {"count": len(texts), **scores}
    return {"sets": sets}


def measure_speed(
    data_directory: Path, temporary_directory: Path, crops_per_set: int = 60, repeats: int = 3
) -> dict[str, Any]:
    """The median CPU milliseconds for a crop in a batch. The systems take turns."""
    crops = []
    for name in SETS:
        extract_split(data_directory, name, "test", temporary_directory / name, crops_per_set)
        crops += load_labelled_numbers(temporary_directory / name).crops
    pair = load_number_recognizer()
    systems = {"peer": create_peer(), "network": replace(pair, use_pretrained=False).recognize, "pair": pair.recognize}
    load_pretrained_recognizer()
    times: dict[str, list[float]] = {system: [] for system in systems}
    for _ in range(repeats):
        for system, recognize in systems.items():
            start = time.process_time()
            recognize(crops)
            times[system].append(1000 * (time.process_time() - start) / len(crops))
    return {"crops": len(crops), "milliseconds": {system: median(values) for system, values in times.items()}}


def measure_finetuning(name: str, count: int, data_directory: Path, temporary_directory: Path) -> dict[str, Any]:
    """The time of `finetune` on `count` validation images of the set `name`, and then `read`'s scores on every set."""
    source, model, sets = temporary_directory / "training", temporary_directory / "model", {}
    extract_split(data_directory, name, "validation", source, count)
    measurement = measure_command(MNIST_NB, "finetune", source, "--out", model)
    for other in SETS:
        texts = extract_split(data_directory, other, "test", temporary_directory / other)
        sets[other] = score_results(other, read_files(texts, model), list(texts.values()))
    return {"set": name, "count": count, "seconds": measurement.seconds, "sets": sets}


ROWS = {
    "numbers": measure_accuracy,
    "numbers-speed": measure_speed,
    **{
        f"finetune-{name}-{count}": partial(measure_finetuning, name, count)
        for name in ("cheques-a", "cheques-b")
        for count in (200, 1000)
    },
}
