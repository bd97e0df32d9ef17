"""Templates, checks, registration and the reading of fields."""

import re
from decimal import Decimal

import numpy as np
import pytest
from PIL import Image, ImageDraw

from mnist_nb.errors import InputError
from mnist_nb.forms.checks import apply_checks, parse_check
from mnist_nb.forms.field_reading import read_fields, read_form
from mnist_nb.forms.fields import Field
from mnist_nb.forms.synthesis import FORM_FIELDS, distort_page, render_form, render_table, write_example_template
from mnist_nb.forms.templates import load_template
from mnist_nb.handwriting.number_recognizer import load_number_recognizer

VALUES = {
    "station": "0042",
    "date": "14/3/24",
    "adults": "X73",
    "juveniles": "XXX",
    "total": "73",
    "temperature": "-2.5",
}
BOX = (0, 0, 90, 30)


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    return load_template(write_example_template(tmp_path_factory.mktemp("template")))


@pytest.mark.parametrize(("angle", "perspective"), [(-7, 0.07), (90, 0.03), (180, 0)])
def test_distorted_form_is_read(template, angle, perspective):
    cells = read_form(distort_page(render_form(VALUES), angle, perspective), template, load_number_recognizer())
    assert {name: cell["text"] for name, cell in cells.items()} == {
        name: text.replace("X", "") for name, text in VALUES.items()
    }


def test_blank_form_has_only_empty_fields(template):
    cells = read_form(distort_page(render_form({}), 2), template, load_number_recognizer())
    assert {(cell["text"], cell["status"]) for cell in cells.values()} == {("", "ok")}


def test_other_pages_are_refused(template):
    same_letterhead = np.full_like(form := render_form(VALUES), 245)
    same_letterhead[:115], same_letterhead[115:] = form[:115], form[115:, ::-1]
    for page in (same_letterhead, render_table([["12", "34"], ["56", "78"]]), np.full((1, 1), 255, np.uint8)):
        with pytest.raises(InputError, match="does not match the template"):
            read_form(page, template, load_number_recognizer())


def test_truncated_scan_is_refused(template):
    with pytest.raises(InputError, match="'temperature' lies outside the page"):
        read_form(render_form(VALUES)[:520], template, load_number_recognizer())


def test_value_outside_its_range_is_never_ok():
    field = Field("total", FORM_FIELDS["total"]["box"], "integer", 3, range=(Decimal(0), Decimal(100)))
    cells = read_fields(render_form({"total": "730"}), [np.eye(3)], [field], load_number_recognizer())
    assert cells["total"]["status"] == "unsure"


def test_gap_in_comb_and_struck_number_are_never_ok(template):
    page = Image.fromarray(render_form({"adults": "7 3", "date": "14/3/24"}))
    ImageDraw.Draw(page).line([490, 234, 690, 231], 40, 3)
    cells = read_form(np.asarray(page), template, load_number_recognizer())
    assert cells["adults"]["status"] != "ok" and cells["date"]["status"] != "ok"


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("a: {box: [1, 2, 30]}", "field 'a': box must be [left, top, width, height]"),
        ("a: {box: [700, 500, 780, 560]}", "beyond the 800 x 620 reference image"),
        ("a: {box: [1, 2, 30, .nan]}", "box must be"),
        ("a: {type: integer}", "'box' is missing"),
        ("a: [1, 2, 30, 30]", "Expected a mapping"),
        ("a: {box: [1, 2, 90, 30], type: intger}", "Did you mean 'integer'?"),
        ("a: {box: [1, 2, 90, 30], type: [date]}", "Unknown type"),
        ("a: {box: [1, 2, 90, 30], cell: 3}", "Did you mean 'cells'?"),
        ("a: {box: [1, 2, 90, 30], cells: 0}", "cells must be a positive integer"),
        ("a: {box: [1, 2, 90, 30], cells: 3, length: 4}", "does not fit in 3 cells"),
        ("a: {box: [1, 2, 90, 30], type: integer, range: [9, 1]}", "above its maximum"),
        ("a: {box: [1, 2, 90, 30], range: [1, 9]}", "range needs the type integer or decimal"),
        ("page: {box: [1, 2, 90, 30]}", "nor one of source, page"),
        ("a: {box: [1, 2, 90, 30]}\n  a: {box: [1, 2, 90, 30]}", "line 4: 'a' is defined twice"),
        ("a: {box: [1, 2, 90, 30]", "line 3"),
        ("a: {box: [1, 2, 90, 30]}\nchecks: [a = 3]", "with == for equality"),
        ("a: {box: [1, 2, 90, 30]}\nchecks: [a + 3]", "Expected a comparison"),
        ("a: {box: [1, 2, 90, 30]}\nchecks: [a == b]", "Unknown field 'b'"),
        ("a: {box: [1, 2, 90, 30]}\nchecks: [a.real == 2 ** 9]", "is not allowed"),
        ("a: {box: [1, 2, 90, 30]}\nchecks: ['print(a) == 1']", "is not allowed"),
        ("a: {box: [1, 2, 90, 30], type: date}\nchecks: [a > 20240101]", "give it an `order`"),
    ],
)
def test_template_mistake_is_named(template, field, message):
    path = template.paths[0].with_name("invalid.yaml")
    path.write_text(f"reference: blank.png\nfields:\n  {field}\n")
    with pytest.raises(InputError, match=re.escape(message)):
        load_template(path)


def test_yaml_keywords_and_leading_zeros_are_literal(template):
    path = template.paths[0].with_name("literal.yaml")
    path.write_text("reference: blank.png\nfields:\n  no: {box: [010, 2, 90, 30]}\n", encoding="utf-16")
    assert load_template(path).fields["no"].box[0] == 10


@pytest.mark.parametrize(
    ("check", "texts", "is_passed"),
    [
        ("a + b == 10", ("007", "3"), True),
        ("a + b == 7", ("7", ""), True),
        ("0 <= a < b", ("5", "5"), False),
        ("2 * (a - b) != -4", ("1", "3"), False),
        ("a >= b", ("1?", "0"), False),
    ],
)
def test_check_flags_fields_without_changing_them(check, texts, is_passed):
    fields = {name: Field(name, BOX, "integer") for name in "abc"}
    cells = {name: {"text": text, "status": "ok"} for name, text in zip("abc", [*texts, "1"], strict=True)}
    assert apply_checks([parse_check(check, fields)], fields, cells) == ([] if is_passed else [check])
    status = "ok" if is_passed else "unsure"
    assert [tuple(cell.values()) for cell in cells.values()] == [(texts[0], status), (texts[1], status), ("1", "ok")]


def test_dates_compare_in_calendar_order():
    fields = {name: Field(name, BOX, "date", order="dmy") for name in ("start", "end")}
    cells = {"start": {"text": "31/12/23", "status": "ok"}, "end": {"text": "01012024", "status": "ok"}}
    assert apply_checks([parse_check("start < end", fields)], fields, cells) == []


@pytest.mark.parametrize("angle", [0, 3])
def test_starting_template_reads_its_form(cli, tmp_path, angle):
    Image.fromarray(distort_page(render_form({}), angle)).save(tmp_path / "my form.png")
    cli("template", tmp_path / "my form.png", "--out", path := tmp_path / "templates" / "form.yaml")
    cells = read_form(render_form(VALUES), load_template(path), load_number_recognizer())
    assert [cell["text"] for cell in cells.values()] == [text.replace("X", "") for text in VALUES.values()]
    assert path.with_name("form.fields.png").exists()


def test_starting_template_replaces_no_file(cli, template):
    path, reference_path = template.paths
    contents = path.read_bytes()
    assert "exists already" in cli("template", reference_path, "--out", path, status=1).err
    assert path.read_bytes() == contents
