"""The kernel builder."""

import nbformat
import pytest

from mnist_nb.files import read_json, write_json
from mnist_nb.runs.presets import PRESETS
from tests.support import MNIST_NB, run_command

MAX_LINE_COUNTS = {"svm": 500, "mlp": 500, "cnn": 425, "all": 900}


@pytest.mark.parametrize("chapter", MAX_LINE_COUNTS)
def test_kernel_is_short_private_and_self_contained(chapter, cli, tmp_path):
    cli("kaggle", "kernel", "--chapter", chapter, "--user", "someone", "--gpu", "--out", tmp_path)
    metadata = read_json(tmp_path / "kernel-metadata.json")
    assert metadata["id"].startswith("someone/") and metadata["is_private"] and not metadata["enable_internet"]
    assert metadata["machine_shape"] == "NvidiaTeslaT4" and 5 <= len(metadata["title"]) <= 50
    cells = nbformat.read(tmp_path / metadata["code_file"], as_version=4).cells
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    assert sum(bool(line.strip()) for line in code.splitlines()) < MAX_LINE_COUNTS[chapter]
    assert ("import keras" in code) == (chapter != "svm")
    assert not [word for word in ("mnist_nb", "#|", "pip install", "onnx", "checkpoint", "sweep") if word in code]
    assert "Expect a score of about 99." in cells[0].source and "**Contents**" in cells[0].source
    assert any(cell.source.endswith("run.train.labels[-36:])") for cell in cells[:10])


def test_every_kernel_defines_the_names_that_it_uses(cli, tmp_path):
    for chapter, preset in [
        *((chapter, "quick") for chapter in MAX_LINE_COUNTS),
        *(("all", preset) for preset in PRESETS),
    ]:
        cli("kaggle", "kernel", "--chapter", chapter, "--preset", preset, "--out", tmp_path / f"{chapter}-{preset}")
    run_command(
        "check",
        "--isolated",
        "--target-version",
        "py312",
        "--select",
        "F821",
        tmp_path,
        program=MNIST_NB.with_name("ruff"),
    )


def test_edited_notebook_is_kept(cli, tmp_path):
    cli("kaggle", "kernel", "--out", tmp_path)
    notebook = tmp_path / "mnist-nb.ipynb"
    notebook.write_bytes(notebook.read_bytes().replace(b"seed = 0", b"seed = 1"))
    assert "edited" in cli("kaggle", "kernel", "--out", tmp_path, status=1).err


def test_edited_metadata_carries_over_to_each_build(cli, tmp_path):
    cli("kaggle", "kernel", "--out", tmp_path)
    edits = {"title": "My own title", "is_private": False, "dataset_sources": ["someone/data"]}
    write_json(path := tmp_path / "kernel-metadata.json", read_json(path) | edits)
    for preset in ("best", "classic"):
        cli("kaggle", "kernel", "--preset", preset, "--gpu", "--out", tmp_path)
        assert read_json(path).items() >= (edits | {"enable_gpu": True}).items()
