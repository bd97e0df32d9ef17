"""A reader's edits to a copy of the project take effect, and the manual's procedure adds a model."""

import os
import shutil
import sys

import nbformat
import numpy as np
import pytest

from mnist_nb.files import read_json
from mnist_nb.predict import load_model
from tests.support import MNIST_NB, ROOT, read_code_blocks, read_submission, run_command


@pytest.fixture
def project(tmp_path):
    """A copy of the project, and a function that runs one of its programs there."""
    for name in ("nbs", "mnist_nb"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("scratch-*", ".*", "__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    path = f"{MNIST_NB.parent}{os.pathsep}{os.environ['PATH']}"

    def run_program(program, *arguments, **options):
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "PATH": path}
        return run_command(*arguments, program=MNIST_NB.with_name(program), cwd=tmp_path, env=environment, **options)

    return run_program


def edit_notebook(path, old, new):
    notebook = nbformat.read(path, as_version=4)
    [cell] = [cell for cell in notebook.cells if old in cell.source]
    cell.source = cell.source.replace(old, new)
    nbformat.write(notebook, path)


def test_edited_builder_reaches_the_run_and_the_kernel(project, competition, tmp_path):
    def train_chapter():
        project("python", "-c", code, competition, "smoke", 1, "run")
        return (tmp_path / "run/models/cnn/network.onnx").read_bytes()

    code = (
        "import sys, pathlib; from mnist_nb.runs.execution import *; data, preset, epochs, out = sys.argv[1:]\n"
        "values = dict(data=data, preset=preset, epochs=int(epochs), out=str(pathlib.Path(out).resolve()))\n"
        "with start_kernel() as kernel:\n"
        "    sys.exit(execute_notebook(prepare_notebook(pathlib.Path('nbs/05_cnn.ipynb')), values, kernel).error)"
    )
    assert b"Erf" not in train_chapter()
    edit_notebook(
        tmp_path / "nbs/05_cnn.ipynb", 'Activation("relu")(x)', 'Activation("gelu")(x)  # assert that this is kept'
    )
    assert b"Erf" in train_chapter()
    project("mnist-nb", "kaggle", "kernel", "--chapter", "cnn", "--out", "kernel")
    assert "gelu" in (tmp_path / "kernel/mnist-nb.ipynb").read_text("utf-8")


def test_manual_adds_a_model_with_one_notebook_and_one_line(project, competition, mnist, tmp_path):
    *cells, registry_line = (
        code for language, code in read_code_blocks(ROOT / "nbs/guide/editing.md") if language == "py"
    )
    notebook = nbformat.read(tmp_path / "nbs/01_eda.ipynb", as_version=4)
    notebook.cells = [nbformat.v4.new_markdown_cell("# A random forest\n\n> Many decision trees")]
    for code in cells:
        tags = code.partition("\n")[0].removeprefix("# tag: ").split() if code.startswith("# tag: ") else []
        notebook.cells.append(
            nbformat.v4.new_code_cell(code.partition("\n")[2] if tags else code, metadata={"tags": tags})
        )
    nbformat.write(notebook, tmp_path / "nbs/08_forest.ipynb")
    edit_notebook(tmp_path / "nbs/api/runs/registry.ipynb", "MODELS = {\n", "MODELS = {\n    " + registry_line)
    project("nbdev-export")

    arguments = ["--data", competition, "--preset", "smoke", "--models", "svm,forest", "-p", "forest.n_estimators=20"]
    project("mnist-nb", "run", *arguments, "--out", "run")
    assert "n_estimators=20" in read_json(tmp_path / "run/models/forest/model.json")["parameters"]["estimator"]
    images, labels = mnist.test.images[:500], mnist.test.labels[:500]
    assert np.mean(load_model(tmp_path / "run/models/forest").predict(images) == labels) > 0.75

    project("mnist-nb", "kaggle", "kernel", "--chapter", "forest", "--out", ".")
    cells = nbformat.read(tmp_path / "mnist-nb.ipynb", as_version=4).cells
    script = "\n".join(cell.source for cell in cells if cell.cell_type == "code").replace(
        "data = None", f"data = {str(competition)!r}"
    )
    (tmp_path / "kernel.py").write_text(script, "utf-8")
    run_command("kernel.py", program=sys.executable, cwd=tmp_path, env=os.environ | {"MPLBACKEND": "agg"})
    assert np.mean(read_submission(tmp_path / "submission.csv") == labels) > 0.75
