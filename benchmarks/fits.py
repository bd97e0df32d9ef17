"""One peer or preset, fitted and scored on `practice`: `python -m benchmarks.fits NAME SEED` prints JSON."""

import json
import sys
import time
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.peers import PEERS
from mnist_nb.data import load
from mnist_nb.models.backend import keras
from mnist_nb.predict import load_model
from mnist_nb.runs.registry import get_factory


def measure_fit(name: str, seed: int) -> dict[str, Any]:
    """Times exclude imports and loading the data. A preset predicts through the model that it saved."""
    data = load("practice")
    if not name.startswith(("svm", "stock")):
        keras.ops.zeros(1)
    start_time = time.perf_counter()
    if name in PEERS:
        predict = PEERS[name](data.train, seed)
        fit_seconds = time.perf_counter() - start_time
    else:
        kind, preset = name.split("-", 1)
        model = get_factory(kind).from_preset(preset, random_state=seed).fit(data.train.images, data.train.labels)
        fit_seconds = time.perf_counter() - start_time
        with TemporaryDirectory() as directory:
            predict = load_model(model.save(directory)).predict
    start_time = time.perf_counter()
    predictions = predict(data.test.images)
    predict_seconds = time.perf_counter() - start_time
    accuracy = float(np.mean(predictions == data.test.labels))
    return {"accuracy": accuracy, "seconds": fit_seconds, "predict_seconds": predict_seconds}


if __name__ == "__main__":
    print(json.dumps(measure_fit(sys.argv[1], int(sys.argv[2]))))
