"""Every command and program in the manual, and in the first release's, with each preset replaced by `smoke`."""

import os
import re
import shlex
import shutil
import socket
import sys
from contextlib import ExitStack

import pytest

from mnist_nb.data import load
from mnist_nb.data.dataset import Digits
from mnist_nb.forms.synthesis import write_example_scans
from mnist_nb.preprocessing import save_csv
from tests.kaggle_mock_server import start_mock_server
from tests.lines import render_line, write_labelled_set
from tests.scenes import make_digit_photo, make_photo, render_rows
from tests.support import MNIST_NB, ROOT, read_code_blocks, run_command, start_command

pytestmark = pytest.mark.release


def read_programs(path):
    """The page's shell, Python and YAML blocks."""
    blocks = [(language, code) for language, code in read_code_blocks(path) if language in ("sh", "python", "yaml")]
    return [(language, re.sub(r"\b(quick|thorough|best)\b", "smoke", code)) for language, code in blocks]


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("nbs/guide/*.md")), *sorted(ROOT.glob("nbs/guide/*.ipynb"))]
CURRENT_PROGRAMS = {program for path in PAGES for program in read_programs(path)}
RELEASED_PAGES = [  # those whose programs the manual no longer has verbatim
    path
    for path in sorted(ROOT.glob("tests/saved/*/manual/*.md"))
    if not CURRENT_PROGRAMS.issuperset(read_programs(path))
]


@pytest.fixture(scope="module")
def example_files(tmp_path_factory):
    """A directory with the files that the manual names."""
    directory, practice = tmp_path_factory.mktemp("examples"), load("practice")
    save_csv(practice.train, directory / "digit-recognizer" / "train.csv")
    save_csv(Digits(practice.test.images), directory / "digit-recognizer" / "test.csv")
    make_digit_photo(7).save(directory / "photo.jpg")
    make_photo(render_rows(["007 42"])).save(directory / "page.jpg")
    for digit in range(10):
        (directory / "digits" / str(digit)).mkdir(parents=True)
        make_digit_photo(digit).save(directory / "digits" / str(digit) / "one.png")
    write_example_scans(directory)
    amounts = [str(value) for value in range(100, 124)]
    write_labelled_set(directory / "amounts", list(map(render_line, amounts)), amounts)
    shutil.copytree(ROOT / "nbs", directory / "nbs")
    return directory


def run_shell_line(line, stack, **options):
    program, *words = shlex.split(line, comments=True)
    if program == "make":  # CI itself runs these targets, so this only checks that they exist
        run_command("--dry-run", *words, program="make", cwd=ROOT)
    elif program == "pip":  # test_install.py really installs
        run_command("pip", *words, "--dry-run", "--python", sys.executable, program=MNIST_NB.with_name("uv"), cwd=ROOT)
    elif words[-1] == "&":
        process = start_command(*words[:-1], program=MNIST_NB.with_name(program), **options)
        stack.callback(lambda: (process.terminate(), process.communicate()))
    else:
        run_command(
            *words, *["--preset", "smoke"] * (words[0] == "run"), program=MNIST_NB.with_name(program), **options
        )


@pytest.mark.parametrize(
    "path", list(filter(read_programs, PAGES + RELEASED_PAGES)), ids=lambda path: "/".join(path.parts[-2:])
)
def test_page(path, example_files, tmp_path):
    directory = shutil.copytree(example_files, tmp_path / "examples")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = str(unused.getsockname()[1])
    with ExitStack() as stack:
        environment = stack.enter_context(start_mock_server(example_files / "digit-recognizer", tmp_path)).environment
        environment = environment if path.stem == "kaggle" else os.environ
        options = {
            "cwd": directory,
            "env": {**environment, "PATH": f"{MNIST_NB.parent}{os.pathsep}{os.environ['PATH']}"},
        }
        for language, code in read_programs(path):
            if language == "yaml":
                (directory / code.split()[1]).write_text(code)
            elif language == "python":
                run_command("-c", code, program=sys.executable, **options)
            else:
                for line in code.replace("8786", port).splitlines():
                    run_shell_line(line, stack, **options)
