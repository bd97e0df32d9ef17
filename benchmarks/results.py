"""The results file, from which the README and the manual take their figures."""

import json
from datetime import date
from pathlib import Path
from typing import Any

from mnist_nb.files import read_json, write_json
from mnist_nb.runs.provenance import describe_hardware, get_versions

RESULTS_PATH = Path(__file__).with_name("results.json")


def read_results(path: Path = RESULTS_PATH) -> dict[str, Any]:
    """The keys `hardware`, `versions` and `rows`."""
    return read_json(path)


def store_row(name: str, row: dict[str, Any], path: Path = RESULTS_PATH) -> None:
    """Add or replace the row `name`. Each row records its date, and the file records the latest machine."""
    row = json.loads(json.dumps(row | {"date": str(date.today())}), parse_float=lambda text: round(float(text), 5))
    rows = read_results(path)["rows"] if path.exists() else {}
    write_json(path, {"hardware": describe_hardware(), "versions": get_versions(), "rows": rows | {name: row}})
