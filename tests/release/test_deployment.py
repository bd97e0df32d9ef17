"""The deployment page: its install, and its programs without this package."""

import shutil
import sys

import pytest
from playwright.sync_api import expect

from mnist_nb.forms.synthesis import write_example_scans
from tests.release.support import create_environment, serve_directory
from tests.scenes import make_digit_photo, make_photo, render_rows
from tests.support import ROOT, read_code_blocks, run_command

pytestmark = pytest.mark.release
BLOCKS = read_code_blocks(ROOT / "nbs" / "guide" / "deployment.md")
MAX_INSTALL_BYTES = 600e6


def get_block(language):
    return next(code for name, code in BLOCKS if name == language)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """A directory with a finished run in runs/cnn."""
    path = tmp_path_factory.mktemp("deployment")
    run_command("run", "--preset", "smoke", "--models", "svm,cnn", "--out", "runs/cnn", cwd=path)
    return path


def test_inference_install_is_small_and_runs_every_inference_command(repository, directory, tmp_path):
    programs = create_environment(tmp_path / "venv", "pip")
    for line in get_block("sh").splitlines():
        run_command(*line.split()[1:], program=programs / "pip", cwd=repository)
    sizes = [path.lstat().st_size for path in (tmp_path / "venv").rglob("*") if path.is_file()]
    assert sum(sizes) < MAX_INSTALL_BYTES

    def run_installed(*arguments, **options):
        return run_command(*arguments, program=programs / "mnist-nb", cwd=directory, **options)

    make_digit_photo(7).save(directory / "photo.jpg")
    make_photo(render_rows(["007 42"])).save(directory / "page.jpg")
    write_example_scans(directory)
    for model in ([], ["--model", "runs/cnn"]):
        assert "photo.jpg,7," in run_installed("predict", "photo.jpg", "--format", "csv", *model).stdout
        assert "unseen images" in run_installed("evaluate", "mnist", *model).stdout
    assert run_installed("read", "page.jpg").stdout.strip() == "007 42"
    run_installed("extract", "plots.png", "--out", "plots.xlsx", "--review", "review.html")
    assert (directory / "plots.xlsx").exists() and (directory / "review.html").exists()
    assert "pip install ." in run_installed("run", status=1).stderr


def test_onnxruntime_snippet_needs_nothing_of_the_package(directory):
    code = "import sys; sys.modules['mnist_nb'] = None\n" + get_block("python")
    assert run_command("-c", code, program=sys.executable, cwd=directory).stdout == "[1]\n"


def test_browser_snippet(directory, page):
    run_command("install", "--prefix", directory, "onnxruntime-web", program=shutil.which("npm"))
    (directory / "index.html").write_text(get_block("html"), "utf-8")
    with serve_directory(directory) as url:
        page.route(lambda address: not address.startswith(url), lambda route: route.abort())
        page.goto(url)
        expect(page.locator("output")).to_have_text("1", timeout=60_000)
