"""Refresh the notebooks' stored outputs where their code has changed, and then the README: `make outputs`.

The chapters show the `quick` preset on `practice`. With `--studies` they also compute the classic studies, which takes
about ten minutes more, and store the results in the package.
"""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from hashlib import blake2b
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat

from benchmarks.results import read_results
from benchmarks.tables import get_mean
from mnist_nb.files import get_asset_path, read_json, write_json, write_text
from mnist_nb.progress import log_message
from mnist_nb.runs.execution import execute_notebook, prepare_notebook, start_kernel
from mnist_nb.runs.registry import MODELS, find_chapters

ROOT = Path(__file__).parent.parent
HASHES_PATH = ROOT / "tools" / "outputs.json"
TRAINING = "preprocessing.py svm.py mlp.py cnn.py evaluation.py plots.py diagrams.py models/*.py"
STUDIES = " ".join(f"assets/studies/{name}.json" for name in (*MODELS, "ablation"))
FIGURES = "../benchmarks/tables.py ../benchmarks/results.json"
HANDWRITING = "imaging/*.py handwriting/*.py assets/pen-paths.txt assets/model/* assets/number*/*"
INPUTS = {  # the notebooks that store outputs, and the files that decide those, relative to the package
    "0[1-6]_*": f"{TRAINING} {STUDIES}",
    "07_*": HANDWRITING,
    "index": FIGURES,
    "guide/results": FIGURES,
    "guide/forms": FIGURES,
    "guide/parameters": "svm.py mlp.py cnn.py models/architecture.py models/augmentation.py models/config.py",
    "guide/model-card": f"{FIGURES} assets/model/* assets/number*/*",
    "guide/handwriting": HANDWRITING,
    "api/handwriting/digit_synthesis": HANDWRITING,
    "api/handwriting/strokes": HANDWRITING,
}


def hash_notebooks() -> dict[str, str]:
    """For each such notebook, a hash of its code and its inputs."""
    hashes = {}
    for notebooks, inputs in INPUTS.items():
        files = [file for pattern in inputs.split() for file in sorted((ROOT / "mnist_nb").glob(pattern))]
        for path in (ROOT / "nbs").glob(f"{notebooks}.ipynb"):
            code = [cell.source for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]
            parts = ["".join(code).encode(), *(file.read_bytes() for file in files)]
            hashes[path.relative_to(ROOT).as_posix()] = blake2b(b"".join(parts), digest_size=8).hexdigest()
    return dict(sorted(hashes.items()))


def find_stale_notebooks() -> list[str]:
    recorded = read_json(HASHES_PATH)
    return [name for name, digest in hash_notebooks().items() if recorded.get(name) != digest]


def filter_outputs(outputs: list[nbformat.NotebookNode]) -> Iterator[nbformat.NotebookNode]:
    """Images, prose and tables. A table is stored as Markdown, because Quarto loads remote scripts for HTML outputs."""
    for output in outputs:
        data = output.get("data", {})
        if table := re.search("<table.*</table>", data.get("text/html", ""), re.DOTALL):
            data = {"text/markdown": re.sub(r"\n\s*", "", table[0])}
        if kept := {kind: data[kind] for kind in ("image/png", "text/markdown") if kind in data}:
            yield nbformat.v4.new_output("display_data", kept)


def execute_file(path: Path, parameters: dict[str, object], manager: object) -> nbformat.NotebookNode:
    log_message(f"Executing {path.relative_to(ROOT)}")
    executed = execute_notebook(prepare_notebook(path), parameters, manager)
    if executed.error:
        raise SystemExit(f"{path.name}: {executed.error}")
    return nbformat.reads(executed.text, as_version=4)


def refresh_outputs(names: list[str]) -> None:
    with TemporaryDirectory() as out, start_kernel({"PYTHONPATH": str(ROOT)}) as manager:
        for name in names:
            parameters = {"data": "practice", "out": out} if ROOT / name in find_chapters().values() else {}
            outputs = {
                cell.id: cell.get("outputs", []) for cell in execute_file(ROOT / name, parameters, manager).cells
            }
            notebook = nbformat.read(ROOT / name, as_version=4)
            for cell in notebook.cells:
                if cell.cell_type == "code":
                    cell.outputs = list(filter_outputs(outputs.get(cell.id, [])))
            nbformat.write(notebook, ROOT / name)
            hashes, recorded = hash_notebooks(), read_json(HASHES_PATH)
            write_json(HASHES_PATH, {key: hashes[key] if key == name else recorded.get(key) for key in hashes})


def store_studies() -> None:
    """Compute the classic studies on `practice`, for the chapters to show under other presets."""
    with TemporaryDirectory() as out, start_kernel() as manager:
        for name in MODELS:
            execute_file(find_chapters()[name], {"data": "practice", "out": out, "full_study": True}, manager)
        shutil.copytree(Path(out, "studies"), get_asset_path("studies"), dirs_exist_ok=True)


def store_expected_scores() -> None:
    """What each preset scores, for a kernel's first cell."""
    rows = {name: row["runs"] for name, row in read_results()["rows"].items() if re.fullmatch(r"run-\w+", name)}
    scores = {
        name.removeprefix("run-"): runs[0]["models"] | {"all": round(get_mean(name, "accuracy"), 5)}
        for name, runs in rows.items()
    }
    write_json(get_asset_path("studies/scores.json"), scores)


def write_readme() -> None:
    """nbdev renders it, and its links are then pointed at the sources."""
    subprocess.run([Path(sys.executable).with_name("nbdev-readme")], cwd=ROOT, check=True)
    text = (ROOT / "README.md").read_text("utf-8")
    write_text(ROOT / "README.md", re.sub(r"\]\((?:\./)?(?=guide/|0\d_)", "](nbs/", text))


if __name__ == "__main__":
    if "--studies" in sys.argv:
        store_studies()
    store_expected_scores()
    refresh_outputs(find_stale_notebooks())
    write_readme()
