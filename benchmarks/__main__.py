"""Measure some rows, or all, and update the results file after each."""

import json
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import commands, forms, handwriting, numbers, training
from benchmarks.peers import PEERS
from benchmarks.results import RESULTS_PATH, store_row
from mnist_nb.progress import log_message

PRESETS = ["cnn-sprint", "cnn-quick", "cnn-thorough", "svm-quick", "mlp-quick", "mlp-thorough"]
SEEDED_ROWS = {  # what measures one seed of each row, and the number of seeds; an SVM has no randomness
    **{name: (commands.measure_fit, 1 if name in ("stock-svc", "svm-quick") else 3) for name in [*PEERS, *PRESETS]},
    **{f"run-{name}": (commands.measure_run, 3) for name in ("quick", "thorough")},
    **{f"run-{name}": (commands.measure_run, 1) for name in ("quick-mnist", "best", "classic")},
}
OTHER_ROWS = {
    "startup": commands.measure_startup,
    "batches": commands.measure_batches,
    "tables": commands.measure_tables,
    "sweep": commands.measure_sweep,
    "throughput": training.measure_throughput,
    "ablation": training.measure_ablation,
    "forms-scaling": forms.measure_form_scaling,
}
DATA_ROWS = {  # each takes a directory of data that is not part of the project
    "handwriting": handwriting.measure_handwriting,
    "symbols": handwriting.measure_symbols,
    **numbers.ROWS,
    "forms-accuracy": forms.measure_form_accuracy,
    "forms-speed": forms.measure_form_speed,
}


def measure_seeded_rows(names: Sequence[str], seed_count: int | None) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each row after each of its seeds. Rows are interleaved, so that a drift in speed affects them alike."""
    tasks = [(seed, name) for name in names for seed in range(seed_count or SEEDED_ROWS[name][1])]
    runs: dict[str, list[dict[str, Any]]] = {name: [] for name in names}
    for seed, name in sorted(tasks, key=lambda task: task[0]):
        log_message(f"Measuring {name}, seed {seed}")
        with TemporaryDirectory() as directory:
            runs[name].append({"seed": seed} | SEEDED_ROWS[name][0](name, seed, Path(directory, "run")))
        yield name, {"runs": runs[name]}


def measure_rows(names: Sequence[str], seed_count: int | None, data: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    yield from measure_seeded_rows([name for name in names if name in SEEDED_ROWS], seed_count)
    for name in (name for name in names if name not in SEEDED_ROWS):
        log_message(f"Measuring {name}")
        with TemporaryDirectory() as directory:
            if name in DATA_ROWS:
                yield name, DATA_ROWS[name](data, Path(directory))
            else:
                yield name, OTHER_ROWS[name](seed_count or 2, Path(directory))


def main() -> None:
    parser = ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "rows", nargs="*", metavar="ROW", help=f"default: all of {', '.join([*SEEDED_ROWS, *OTHER_ROWS])}"
    )
    parser.add_argument("--seeds", type=int, help="instead of each row's usual number")
    parser.add_argument("--data", type=Path, metavar="DIR", help=f"the data for one of the rows {', '.join(DATA_ROWS)}")
    parser.add_argument("--results", type=Path, default=RESULTS_PATH, metavar="FILE")
    options = parser.parse_args()
    if unknown := set(options.rows) - {*SEEDED_ROWS, *OTHER_ROWS, *(DATA_ROWS if options.data else [])}:
        parser.error(f"unknown, or in need of --data: {', '.join(unknown)}")
    for name, row in measure_rows(options.rows or [*SEEDED_ROWS, *OTHER_ROWS], options.seeds, options.data):
        store_row(name, row, options.results)
        print(name, json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
