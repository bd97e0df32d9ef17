import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support import ROOT, run_command

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def page():
    """A page in the Chromium or Chrome that is installed."""
    found = (shutil.which(name) for name in (os.environ.get("CHROMIUM", "chromium"), "google-chrome", "chrome"))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=next(filter(None, found), None), args=QUIET)
        yield browser.new_page()
        browser.close()


def run_git(*arguments, cwd):
    return run_command(
        "-c", "user.name=test", "-c", "user.email=test@localhost", *arguments, program="git", cwd=cwd
    ).stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a new git repository."""
    copy = tmp_path_factory.mktemp("repository")
    for name in run_git("ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    for step in ("init", "add .", "commit -m all"):
        run_git(*step.split(), cwd=copy)
    return copy
