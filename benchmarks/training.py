"""Rows about the CNN's training itself: the ablation study, and the fraction of the machine's peak that it reaches."""

from pathlib import Path
from timeit import repeat
from typing import Any

from mnist_nb.cnn import DigitCNN
from mnist_nb.data import load
from mnist_nb.files import get_asset_path, write_json
from mnist_nb.models.backend import keras
from mnist_nb.runs.ablation import count_training_flops, run_ablation

MATRIX_SIZE = 3072


def measure_ablation(seed_count: int, directory: Path) -> dict[str, Any]:
    """The result is stored in the package, for chapter 5."""
    write_json(
        get_asset_path("studies/ablation.json"), run_ablation(DigitCNN.from_preset, load("practice").train, seed_count)
    )
    return {"seeds": seed_count}


def measure_throughput(seed_count: int, directory: Path) -> dict[str, Any]:
    """GFLOP/s of a large float32 matrix product, and of each preset's second epoch."""
    matrix, digits = keras.random.normal((MATRIX_SIZE, MATRIX_SIZE), seed=0), load("practice").train[:10_240]
    seconds = min(repeat(lambda: keras.ops.convert_to_numpy(matrix @ matrix), number=1, repeat=5))
    row = {"peak": 2 * MATRIX_SIZE**3 / seconds / 1e9}
    for preset in ("quick", "thorough"):
        model = DigitCNN.from_preset(preset, epochs=2, settling=0).fit(digits.images, digits.labels)
        row[preset] = count_training_flops(model.get_network()) * len(digits) / model.history_[1]["seconds"] / 1e9
    return row
