"""The review page in Chromium, from the keyboard, through to a fine-tuned model."""

import csv
import zipfile

import openpyxl
import pytest
from PIL import Image
from playwright.sync_api import expect

from mnist_nb.forms.synthesis import render_form, render_table, sample_form_values, write_example_template
from tests.support import run_command

pytestmark = pytest.mark.release


def open_review(page, directory, *arguments):
    """Extract the scans in `directory`, open their review page, and return a list that collects its faults."""
    run_command("extract", "scans", *arguments, "--out", "out.csv", "--review", "review.html", cwd=directory)
    faults = []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
    page.goto((directory / "review.html").as_uri())
    return faults


def download_file(page, shortcut, directory):
    with page.expect_download() as download:
        page.keyboard.press(shortcut)
    download.value.save_as(path := directory / download.value.suggested_filename)
    return path


def get_focused_text(page, selector):
    return page.locator(f"li:focus-within {selector}").text_content()


def read_workbook(path):
    sheets = openpyxl.load_workbook(path).worksheets
    return {
        sheet.title: [(cell.coordinate, cell.value, cell.number_format) for row in sheet for cell in row if cell.value]
        for sheet in sheets
    }


def test_corrections_reach_the_downloads_and_survive_a_reload(page, tmp_path):
    (tmp_path / "scans").mkdir()
    values = {"station": "0042", "adults": "120", "juveniles": "34", "total": "164"}
    Image.fromarray(render_form(values)).save(tmp_path / "scans" / '<img src=x>,"=1".png')
    faults = open_review(page, tmp_path, "--template", write_example_template(tmp_path))
    assert download_file(page, "Control+Shift+S", tmp_path).read_text() == (tmp_path / "out.csv").read_text()
    expect(page.get_by_text("Fails adults + juveniles == total")).to_have_count(3)

    corrections = {"total": "154", "date": "=1+1"}
    for _ in range(6):
        page.keyboard.type(corrections.get(get_focused_text(page, ".name"), ""))
        page.keyboard.press("Enter")
    page.reload()
    expect(page.locator(".status", has_text="confirmed")).to_have_count(6)
    expect(page.get_by_text("Fails")).to_have_count(0)
    (row,) = csv.DictReader(download_file(page, "Control+Shift+S", tmp_path).read_text().splitlines())
    assert [row[name] for name in ("total", "date", "review", "failed_checks")] == ["154", "'=1+1", "", ""]
    _, cells = openpyxl.load_workbook(download_file(page, "Control+s", tmp_path))["Forms"].iter_rows(max_col=7)
    assert [cell.value for cell in cells[2:]] == ["0042", "=1+1", 120, 34, 154] and cells[3].data_type == "s"
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth") and not faults


def test_unedited_tables_download_as_they_are_exported(page, tmp_path):
    (tmp_path / "scans").mkdir()
    rows = [["Plot", "Height", "Code"], ["North", "12.50", "007"], ["South", "-9.75", ""]]
    Image.fromarray(render_table(rows)).save(tmp_path / "scans" / "plots.png")
    faults = open_review(page, tmp_path)
    run_command("extract", "scans", "--out", "out.xlsx", cwd=tmp_path)
    assert download_file(page, "Control+Shift+S", tmp_path).read_text() == (tmp_path / "out.csv").read_text()
    assert read_workbook(download_file(page, "Control+s", tmp_path)) == read_workbook(tmp_path / "out.xlsx")
    assert not faults


def test_confirmed_values_finetune_a_model_that_extract_takes(page, tmp_path):
    (tmp_path / "scans").mkdir()
    forms = {f"scans/{seed}.png": sample_form_values(seed) for seed in range(18)}
    for seed, (source, values) in enumerate(forms.items()):
        Image.fromarray(render_form(values, seed)).save(tmp_path / source)
    open_review(page, tmp_path, "--template", template := write_example_template(tmp_path))
    statuses = []
    for _ in range(6 * len(forms)):
        status, confidence = get_focused_text(page, ".status").rstrip("%").split()
        statuses.append((status == "ok", int(confidence)))
        page.keyboard.type(forms[get_focused_text(page, ".source").split(",")[0]][get_focused_text(page, ".name")])
        page.keyboard.press("Enter")
    assert statuses == sorted(statuses)
    with zipfile.ZipFile(labelled := download_file(page, "Control+e", tmp_path)) as archive:
        labels = [row["text"] for row in csv.DictReader(archive.read("labels.csv").decode().splitlines())]
    assert sorted(labels) == sorted(text for values in forms.values() for text in values.values())

    run_command("finetune", labelled, "--out", "model", cwd=tmp_path)
    output = run_command("extract", "scans", "--template", template, "--model", "model", cwd=tmp_path).stdout
    rows = csv.DictReader(output.splitlines())
    assert sum(row[name] == text for row in rows for name, text in forms[row["source"]].items()) >= 0.9 * len(labels)
