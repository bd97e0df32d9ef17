"""The package and the kernel work outside the checkout, from the Kaggle image's versions to today's."""

import os
from pathlib import Path

import numpy as np
import pytest

from mnist_nb.files import read_json
from tests.release.support import UV, create_environment
from tests.support import read_submission, run_command

pytestmark = pytest.mark.release
KAGGLE_IMAGE = Path(__file__).with_name("kaggle-image.txt")
KAGGLE_PYTHON = os.environ.get("KAGGLE_PYTHON", "3.12")  # uv finds or fetches a version, and takes a path as it is


def run_smoke_job(programs, directory):
    directory.mkdir()
    run_command("run", "--preset", "smoke", program=programs / "mnist-nb", cwd=directory)
    assert "unseen images" in run_command("evaluate", "mnist", program=programs / "mnist-nb", cwd=directory).stdout
    run_command("kaggle", "kernel", "--out", "kernel", program=programs / "mnist-nb", cwd=directory)
    return read_json(directory / "runs/mnist-smoke-0/metrics.json")["submission"]["test"]["accuracy"]


def test_wheel_on_the_kaggle_image_versions(repository, tmp_path):
    run_command("build", "--out-dir", tmp_path, repository, program=UV)
    programs = create_environment(
        tmp_path / "venv", *tmp_path.glob("*.whl"), "--constraint", KAGGLE_IMAGE, python=KAGGLE_PYTHON
    )
    assert run_smoke_job(programs, tmp_path / "empty") > 0.95


def test_pip_install_of_a_git_url_on_the_latest_versions(repository, tmp_path):
    url = f"git+{repository.as_uri()}"
    programs = create_environment(tmp_path / "venv", "pip", url)  # uv fetches the dependencies, which is quicker
    run_command("-m", "pip", "install", "--force-reinstall", "--no-deps", url, program=programs / "python")
    assert run_smoke_job(programs, tmp_path / "empty") > 0.95


def test_kernel_needs_only_the_kaggle_image_and_matches_a_local_run(competition, mnist, tmp_path):
    programs = create_environment(tmp_path / "venv", "--requirement", KAGGLE_IMAGE, python=KAGGLE_PYTHON)
    absent = (
        "import importlib.util as u; assert not any(map(u.find_spec, ['mnist_nb', 'nbdev', 'onnx', 'onnxruntime']))"
    )
    run_command("-c", absent, program=programs / "python", cwd=tmp_path)
    run_command("kaggle", "kernel", "--preset", "smoke", "--out", tmp_path)
    environment = {**os.environ, "PATH": str(programs) + os.pathsep + os.environ["PATH"]}
    arguments = ["mnist-nb.ipynb", "executed.ipynb", "-p", "data", competition]
    run_command(*arguments, program=programs / "papermill", cwd=tmp_path, env=environment)
    run_command("run", "--data", competition, "--preset", "smoke", "--out", tmp_path / "run")
    kernel, local = read_submission(tmp_path / "submission.csv"), read_submission(tmp_path / "run" / "submission.csv")
    assert np.mean(kernel == mnist.test.labels[:500]) > 0.95 and np.mean(kernel == local) > 0.98
