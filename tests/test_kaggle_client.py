"""The real Kaggle client against a mock server."""

import json
import sys

import numpy as np
import pytest

from mnist_nb.data.submission import format_submission
from mnist_nb.files import write_json
from mnist_nb.kaggle.client import format_http_error
from tests.kaggle_mock_server import NO_RESPONSE, TOKEN, start_mock_server
from tests.support import run_command

MAIN_WITH_SHORT_TIMEOUT = """
from mnist_nb.cli.main import main
from mnist_nb.kaggle import client
client.TIMEOUT_SECONDS = 2
raise SystemExit(main())
"""


@pytest.fixture
def server(competition, tmp_path):
    with start_mock_server(competition, tmp_path) as server:
        yield server


@pytest.fixture
def run_kaggle(server, tmp_path):
    """Run `mnist-nb kaggle`, check that the token is in no output or file, and return the output."""

    def run_step(*arguments, status=0):
        result = run_command("kaggle", *arguments, status=status, env=server.environment, cwd=tmp_path)
        assert TOKEN not in result.stdout + result.stderr
        assert not any(TOKEN.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
        return result.stdout + result.stderr

    return run_step


@pytest.fixture
def run_directory(tmp_path):
    images = {"train": 42_000, "test": 28_000, "test_labels": False}
    write_json(tmp_path / "run" / "run.json", {"format": 1, "source": "digit-recognizer", "images": images})
    (tmp_path / "run" / "submission.csv").write_bytes(format_submission(np.arange(28_000) % 10).encode())
    return tmp_path / "run"


def test_download_keeps_a_modified_file(run_kaggle, competition, tmp_path):
    run_kaggle("download")
    assert (tmp_path / "digit-recognizer/train.csv").read_bytes() == (competition / "train.csv").read_bytes()
    (tmp_path / "digit-recognizer/test.csv").write_text("modified")
    assert "differs from Kaggle's" in run_kaggle("download", status=1)
    assert (tmp_path / "digit-recognizer/test.csv").read_text() == "modified"


def test_push_distinguishes_success_warning_and_rejection(run_kaggle, server, cli, tmp_path):
    cli("kaggle", "kernel", "--out", tmp_path / "kernel")
    assert "/code/someone" in run_kaggle("push", "kernel")
    request = json.loads(server.requests["SaveKernel"])
    assert request["slug"].startswith("someone/") and request["isPrivate"] and not request.get("enableInternet")

    server.responses["SaveKernel"][1]["invalidCompetitionSources"] = ["digit-recognizer"]
    output = run_kaggle("push", "kernel")
    assert "/code/someone" in output and "pushed without the competition digit-recognizer" in output

    server.responses["SaveKernel"] = 200, {"error": "The title is in use"}
    assert "rejected the kernel: The title is in use" in run_kaggle("push", "kernel", status=1)


def test_submit_uploads_the_file_and_the_message(run_kaggle, server, run_directory):
    assert "Successfully submitted" in run_kaggle("submit", run_directory, "-m", "first try")
    assert server.requests["upload"] == (run_directory / "submission.csv").read_bytes()
    assert b"first try" in server.requests["CreateSubmission"]


def test_submit_checks_the_file_and_the_run_first(run_kaggle, server, run_directory):
    (run_directory / "submission.csv").write_text("ImageId,Label\n0,1\n")
    assert "Kaggle would reject" in run_kaggle("submit", run_directory, status=1)
    write_json(run_directory / "run.json", {"format": 1, "source": "practice", "images": {"test_labels": True}})
    assert "not the competition's data" in run_kaggle("submit", run_directory / "submission.csv", status=1)
    assert not server.requests


@pytest.mark.parametrize(
    ("status", "message", "expected"),
    [
        (401, "Unauthenticated", "credentials"),
        (403, "You must accept this competition's rules", "Accept the rules"),
        (403, "Permission 'competitions.participate' was denied", "Accept the rules"),
        (400, "daily allowance", "limit"),
        (500, "", "HTTP 500"),
    ],
)
def test_http_errors_are_explained(status, message, expected):
    assert expected in format_http_error(status, message)


def test_other_403_quotes_the_server_and_omits_the_rules(run_kaggle, server, run_directory):
    server.responses["CreateSubmission"] = 403, {"error": {"code": 403, "message": "Phone verification\x1b[2J"}}
    output = run_kaggle("submit", run_directory, status=1)
    assert "HTTP 403" in output and "Phone verification\\x1b[2J" in output and "rules" not in output


@pytest.mark.parametrize("endpoint", ["IntrospectToken", "upload"])
def test_unresponsive_server_times_out(endpoint, server, run_directory):
    server.responses[endpoint] = NO_RESPONSE
    arguments = ["-c", MAIN_WITH_SHORT_TIMEOUT, "kaggle", "submit", run_directory]
    result = run_command(*arguments, program=sys.executable, status=1, env=server.environment, timeout=60)
    assert "did not respond within the timeout of 2 s" in result.stderr


def test_missing_credentials_are_reported(run_kaggle, server):
    del server.environment["KAGGLE_API_TOKEN"]
    assert "No valid Kaggle credentials" in run_kaggle("download", status=1)
