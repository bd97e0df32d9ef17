"""The extract command: inputs, outputs, errors, resuming and clusters."""

import csv
import json
import os
import sqlite3
import subprocess
import zipfile
from contextlib import closing, suppress

import openpyxl
import pytest
from PIL import Image

from mnist_nb.forms import extraction
from mnist_nb.forms.export import write_results
from mnist_nb.forms.store import ExtractionResults
from mnist_nb.forms.synthesis import render_form, render_table, write_example_template
from mnist_nb.forms.templates import load_template
from tests.support import MNIST_NB, wait_until

FORMS = [
    {"station": "0042", "adults": "120", "juveniles": "34", "total": "154"},
    {"station": "0043", "adults": "120", "juveniles": "34", "total": "164"},
]
CHECK = "adults + juveniles == total"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """A directory with the example template, and scans.pdf with the two forms."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    write_example_template(tmp_path)
    first, second = (Image.fromarray(render_form(values)) for values in FORMS)
    first.save("scans.pdf", save_all=True, append_images=[second], resolution=200)
    return tmp_path


def make_results(texts, template=None, source="=1+1.png"):
    """Return one page with `texts` as its cells, of which the first is unsure."""
    cells = [{"text": text, "confidence": 0.5, "status": "ok", "box": [0, 0, 9, 9]} for text in texts]
    cells[0]["status"] = "unsure"
    results = ExtractionResults(["key"], template)
    contents = {"tables": [{"cells": [cells]}] * 2}
    if template:
        contents = {"fields": dict(zip(template.fields, cells, strict=True)), "failed_checks": []}
    results.add_result(0, {"source": source, "page": 1} | contents)
    return results


def test_wrong_sum_is_flagged_and_unchanged(cli, working_directory):
    right, wrong = json.loads(cli("extract", "scans.pdf", "--template", "template.yaml", "--format", "json").out)
    assert list(right) == ["source", "page", "fields", "failed_checks"]
    assert list(right["fields"]["total"]) == ["text", "confidence", "status", "box"]
    assert (right["failed_checks"], wrong["failed_checks"], wrong["page"]) == ([], [CHECK], 2)
    assert (wrong["fields"]["total"]["text"], wrong["fields"]["total"]["status"]) == ("164", "unsure")
    assert not list(working_directory.rglob("*.checkpoint"))


def test_bad_pages_are_reported_and_the_rest_are_read(cli, working_directory):
    Image.fromarray(render_table([["12", "34"], ["56", "78"]])).save("table.png")
    with zipfile.ZipFile("stack.zip", "w") as archive:
        archive.writestr("a.png", b"not an image")
        archive.write("scans.pdf")
        archive.write("table.png")
    errors = cli("extract", "stack.zip", "missing.png", "--template", "template.yaml", "--out", "out.csv", status=1).err
    rows = list(csv.DictReader((working_directory / "out.csv").read_text().splitlines()))
    assert [row["station"] for row in rows] == ["", "0042", "0043", "", ""]
    assert [bool(row["error"]) for row in rows] == [True, False, False, True, True]
    assert "adults; juveniles; total" in rows[2]["review"] and rows[2]["failed_checks"] == CHECK
    assert "table.png: The page does not match the template" in errors and "3 of 5 pages" in errors


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "scans.pdf"], "input"),
        (["--template", "template.yaml", "--review", "blank.png"], "input"),
        (["--out", "same.csv", "--review", "same.csv"], "the same file"),
        (["--format", "xlsx"], "needs --out"),
        (["--format", "json", "--out", "out.xlsx"], "does not match"),
        (["--template", "missing.yaml"], "no such template"),
        (["--model", "missing"], "missing"),
    ],
)
def test_invalid_option_is_refused_before_any_page(cli, monkeypatch, arguments, message):
    monkeypatch.setattr(extraction, "list_pages", None)
    assert message in cli("extract", "scans.pdf", *arguments, status=1).err


def test_foreign_checkpoint_is_untouched(cli, working_directory):
    (path := working_directory / "out.csv.checkpoint").write_text("my notes")
    assert "is not a checkpoint" in cli("extract", "scans.pdf", "--out", "out.csv", status=1).err
    assert path.read_text() == "my notes"


def test_workbook_has_numbers_text_and_no_formula():
    write_results(make_results(["1.50", "007", "-4", "-4-5", "+1+2", "12345678901234567", ""]), "out.xlsx")
    workbook = openpyxl.load_workbook("out.xlsx")
    assert workbook.sheetnames == ["1 -1-1 p1 t1", "2 -1-1 p1 t2"]
    (row,) = workbook.worksheets[0].iter_rows(max_col=7)
    assert [cell.value for cell in row] == [1.5, "007", -4, "-4-5", "+1+2", "12345678901234567", None]
    assert row[0].number_format == "0.00"
    assert [cell.fill.fill_type for cell in row[:2]] == ["solid", None] and "unsure" in row[0].comment.text


def test_workbook_follows_field_types():
    results = make_results(["1234", "14.3.24", "007", "5", "12", "2,5"], load_template("template.yaml"), "=a\x07.png")
    write_results(results, "out.xlsx")
    _, row = openpyxl.load_workbook("out.xlsx")["Forms"].iter_rows(max_col=9)
    assert [cell.value for cell in row] == ["=a?.png", 1, "1234", "14.3.24", "007", 5, 12, 2.5, "station"]
    assert row[0].data_type == "s"


def test_changed_page_or_template_is_read_again(working_directory, capsys):
    def run_extraction():
        extraction.extract_pages("scans.pdf", "form.png", template="template.yaml", checkpoint="job.checkpoint").close()
        return capsys.readouterr().err

    Image.fromarray(render_form(FORMS[0])).save("form.png")
    run_extraction()
    Image.fromarray(render_form(FORMS[1])).save("form.png")
    assert "2 of 3 pages are finished" in run_extraction()
    path = working_directory / "template.yaml"
    path.write_text(path.read_text().replace("== total", "<= total"))
    assert "Resuming" not in run_extraction()


def count_finished_pages(path):
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as connection:
        return connection.execute("SELECT count(*) FROM pages").fetchone()[0]


def test_killed_job_resumes_to_the_same_output(cli, working_directory):
    arguments = ["extract", "scans.pdf", "blank.png", "--template", "template.yaml", "--out"]
    with subprocess.Popen([MNIST_NB, *arguments, "resumed.csv"]) as process:
        wait_until(lambda: count_finished_pages("resumed.csv.checkpoint"))
        process.kill()
    assert not (working_directory / "resumed.csv").exists()
    assert "Resuming" in cli(*arguments, "resumed.csv").err
    cli(*arguments, "whole.csv")
    assert (working_directory / "resumed.csv").read_text() == (working_directory / "whole.csv").read_text()


def test_workers_match_one_process_without_training_libraries(cli, working_directory):
    for module in ("keras", "tensorflow", "dask", "distributed"):
        (working_directory / f"{module}.py").write_text("raise ImportError('not installed')")
    with zipfile.ZipFile("stack.zip", "w") as archive:
        archive.write("scans.pdf")
    arguments = ["extract", "stack.zip", "--template", "template.yaml"]
    environment = os.environ | {"OMP_NUM_THREADS": "2", "PYTHONPATH": str(working_directory)}
    assert subprocess.check_output([MNIST_NB, *arguments], env=environment, text=True) == cli(*arguments).out


def test_cluster_matches_one_process(cli):
    distributed = pytest.importorskip("distributed")
    arguments = ["extract", "scans.pdf", "missing.png", "--template", "template.yaml"]
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        output = cli(*arguments, "--scheduler", cluster.scheduler_address, status=1).out
    assert output == cli(*arguments, status=1).out
