"""Accuracy, speed and scaling of `extract`.

The data directory has `forms/rainfall`, `forms/tally` and `forms/sudoku`, each with its pages and a `truth.tsv`.
"""

import csv
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.processes import MNIST_NB, measure_command
from benchmarks.results import read_results
from benchmarks.tables import format_markdown_table
from mnist_nb.forms.extraction import extract_pages
from mnist_nb.forms.results import Cell, Table
from mnist_nb.forms.synthesis import render_table
from mnist_nb.models.backend import get_cpu_count

type Comparison = tuple[Cell, bool]  # a cell, and whether it is right

MISSING_CELL = Cell(text="", confidence=0, status="no-digit", box=[])
SET_TITLES = {"rainfall": "Rainfall sheets", "tally": "Tally forms", "sudoku": "Sudoku photos"}
DEVELOPMENT_PAGES = {  # the pages that were in view while settings were chosen
    "rainfall": {"1890-1899.jpg", "1910-1919.jpg", "1931-1940.jpg"},
    "tally": {"reference.jpg", "scan-1.jpg", "scan-2.jpg"},
    "sudoku": {"image1002.jpg", "image2002.jpg"},
}


def read_truth(directory: Path) -> dict[str, list[list[str]]]:
    """Return the expected texts of each page, row by row."""
    with (directory / "truth.tsv").open(encoding="utf-8") as file:
        records = csv.DictReader(file, delimiter="\t")
        return {record["file"]: [row.split(",") for row in record["text"].split(" / ")] for record in records}


def is_same_value(text: str, expected: str) -> bool:
    """Compare as numbers: `.62` is 0.62, and the parentheses around an estimate are not transcribed."""
    try:
        return float(text.strip("()")) == float(expected)
    except ValueError:
        return text == expected


def compare_table(tables: list[Table], expected: list[list[str]]) -> list[Comparison]:
    """Compare `expected` with the contiguous block of one table that matches it best. `?` is not labelled."""
    labelled = [
        (row, column, text) for row, texts in enumerate(expected) for column, text in enumerate(texts) if text != "?"
    ]
    candidates = [[(MISSING_CELL, False)] * len(labelled)]
    for cells in (table["cells"] for table in tables):
        for top, left in np.ndindex(
            max(len(cells) - len(expected) + 1, 0), max(len(cells[0]) - len(expected[0]) + 1, 0)
        ):
            pairs = [(cells[top + row][left + column], text) for row, column, text in labelled]
            candidates.append([(cell, is_same_value(cell["text"], text)) for cell, text in pairs])
    return max(candidates, key=lambda comparisons: sum(is_right for _, is_right in comparisons))


def compare_fields(fields: dict[str, Cell], expected: list[list[str]]) -> list[Comparison]:
    """Compare as exact text, leading zeros included. A crossed-out box, `X`, is empty."""
    if not fields:
        return [(MISSING_CELL, False)] * len(expected)
    return [
        (cell, cell["text"] == text.replace("X", "")) for cell, (text,) in zip(fields.values(), expected, strict=True)
    ]


def count_outcomes(comparisons: list[Comparison]) -> dict[str, int]:
    """Count the cells, the right ones, and among those that hold a value the `ok` ones and their errors."""
    values = [(cell, is_right) for cell, is_right in comparisons if cell["text"] or not is_right]
    accepted = [is_right for cell, is_right in values if cell["status"] == "ok"]
    counts = {"cells": len(comparisons), "right": sum(is_right for _, is_right in comparisons)}
    return counts | {"values": len(values), "ok": len(accepted), "ok_wrong": accepted.count(False)}


def measure_form_accuracy(data_directory: Path, _: Path) -> dict[str, Any]:
    """Score each set of pages, with the development pages apart from the held-out ones."""
    row: dict[str, Any] = {"wrong_sums": 0, "wrong_sums_flagged": 0, "right_sums_flagged": 0}
    for name, development_pages in DEVELOPMENT_PAGES.items():
        directory = data_directory / "forms" / name
        truth, template = read_truth(directory), next(directory.glob("template.yaml"), None)
        splits: dict[str, list[Comparison]] = {"development": [], "held_out": []}
        results = extract_pages(*(directory / file for file in truth), template=template, keep_images=False)
        for (file, expected), result in zip(truth.items(), results, strict=True):
            split = splits["development" if file in development_pages else "held_out"]
            split += (
                compare_fields(result["fields"], expected) if template else compare_table(result["tables"], expected)
            )
            if template:
                first, second, total = (int(text.replace("X", "0")) for (text,) in expected[:3])
                row["wrong_sums"] += first + second != total
                row["right_sums_flagged" if first + second == total else "wrong_sums_flagged"] += len(
                    result["failed_checks"]
                )
        row[name] = {split_name: count_outcomes(comparisons) for split_name, comparisons in splits.items()}
    return row


def format_accuracy_table() -> str:
    """Return the stored accuracy as a Markdown table."""
    row, lines = read_results()["rows"]["forms-accuracy"], []
    for name, title in SET_TITLES.items():
        counts = Counter(row[name]["development"]) + Counter(row[name]["held_out"])
        right = [
            f"{part['right']} of {part['cells']} ({part['right'] / part['cells']:.1%})" for part in row[name].values()
        ]
        lines.append(
            [title, *right, f"{counts['ok'] / counts['values']:.0%}", f"{counts['ok_wrong']} of {counts['ok']}"]
        )
    return format_markdown_table(
        ["", "Right, development pages", "Right, held-out pages", "Values `ok`", "Wrong `ok`"], lines
    )


def time_call(call: Callable[[Path], object], path: Path) -> float:
    start = time.perf_counter()
    call(path)
    return time.perf_counter() - start


def measure_form_speed(data_directory: Path, _: Path) -> dict[str, Any]:
    """Time each rainfall sheet after a warm-up, in turns with RapidOCR's detection and recognition, on all cores."""
    from rapidocr import RapidOCR

    threads = {"EngineConfig.onnxruntime.intra_op_num_threads": get_cpu_count()}
    peer = RapidOCR(params={"Global.use_cls": False, "Global.log_level": "error"} | threads)
    calls: dict[str, Callable[[Path], object]] = {
        "extract": lambda path: extract_pages(path, keep_images=False),
        "rapidocr": peer,
    }
    paths = sorted((data_directory / "forms" / "rainfall").glob("*.jpg"))
    seconds = [{name: time_call(call, path) for name, call in calls.items()} for path in [paths[0], *paths]][1:]
    return {f"{name}_seconds": median(sheet[name] for sheet in seconds) for name in calls}


def measure_form_scaling(_: int, temporary_directory: Path) -> dict[str, Any]:
    """Run the command on 100 and on 1,000 small generated pages, each a 2 x 2 table, with a workbook as output."""
    row, rng = {}, np.random.default_rng(0)
    for page_count in (100, 1000):
        (directory := temporary_directory / str(page_count)).mkdir()
        for seed in range(page_count):
            page = render_table(rng.integers(10, 100, (2, 2)).astype(str).tolist(), text_height=20, seed=seed)
            Image.fromarray(page).save(directory / f"{seed:04}.png")
        process = measure_command(MNIST_NB, "extract", directory, "--out", temporary_directory / f"{page_count}.xlsx")
        row[str(page_count)] = {"seconds": process.seconds, "megabytes": process.megabytes}
    return row
