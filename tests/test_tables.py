"""Finding and reading tables without a template."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw

from mnist_nb.forms.column_formats import infer_column_format, iter_outliers
from mnist_nb.forms.crops import crop_cells
from mnist_nb.forms.grids import find_grids
from mnist_nb.forms.synthesis import distort_page, draw_text, render_table
from mnist_nb.forms.tables import preprocess_page, read_tables
from mnist_nb.handwriting.number_recognizer import load_number_recognizer

ROWS = [
    ["Plot", "Height", "Count", "Age"],
    ["North", "12.5", "304", "7"],
    ["South", "9.75", "", "3"],
    ["East", "", "18", "25"],
    ["West", "-4.2", "250", ""],
    ["Marsh", "30.4", "72", "4"],
]


def get_occupancy(rows):
    return [[bool(text) for text in row] for row in rows]


def find_occupancies(image):
    """Return, for each table on the page, which of its cells hold writing."""
    page, writing = preprocess_page(image)
    tables = (crop_cells(page.gray, writing, grid) for grid in find_grids(writing))
    return [[[cell.image is not None for cell in row] for row in table] for table in tables]


@pytest.mark.parametrize("ruling", ["grid", "columns", "rows", "none"])
@pytest.mark.parametrize(("angle", "perspective", "text_height"), [(0, 0, 16), (-8, 0, 26), (3, 0.06, 40)])
def test_cells_keep_their_positions(ruling, angle, perspective, text_height):
    page = distort_page(render_table(ROWS, ruling, "Seedlings in the nursery", text_height), angle, perspective)
    assert find_occupancies(page) == [get_occupancy(ROWS)]


@pytest.mark.parametrize("ruling", ["grid", "columns", "none"])
def test_blank_row_keeps_its_position(ruling):
    rows = [*ROWS[:3], [""] * 4, *ROWS[3:]]
    assert find_occupancies(render_table(rows, ruling)) == [get_occupancy(rows)]


@pytest.mark.parametrize("seed", range(6))
def test_small_upright_table_is_not_sheared(seed):
    assert find_occupancies(render_table([["37", "13"], ["16", "11"]], text_height=20, seed=seed)) == [[[True] * 2] * 2]


def test_curled_page_is_flattened():
    page = render_table(ROWS)
    x, y = np.meshgrid(*(np.arange(length, dtype=np.float32) for length in page.shape[::-1]))
    curled = cv2.remap(page, x, y + 14 * np.sin(x / page.shape[1] * np.pi), cv2.INTER_LINEAR, borderValue=245)
    assert find_occupancies(curled) == [get_occupancy(ROWS)]


def test_tables_are_listed_from_top_to_bottom():
    upper, lower = render_table(ROWS), render_table(ROWS[:4], "none")
    assert find_occupancies(np.vstack([upper, lower])) == [get_occupancy(ROWS), get_occupancy(ROWS[:4])]


def test_small_print_does_not_set_the_scale():
    rows = [list("538"), ["4", "", "2"], list("976")]
    page = Image.fromarray(np.pad(render_table(rows, text_height=60), ((0, 500), (0, 0)), mode="edge"))
    for y in range(page.height - 600, page.height - 20, 20):
        draw_text(page, "Each puzzle has one solution, and none needs any guesswork at all. " * 2, (20, y), 13, "lm")
    assert find_occupancies(np.asarray(page)) == [get_occupancy(rows)]


def test_page_border_and_notepaper_lines_add_no_cells():
    page = Image.fromarray(render_table(ROWS))
    ImageDraw.Draw(page).rectangle([8, 8, page.width - 8, page.height - 8], outline=40, width=3)
    notepaper = np.asarray(page).copy()
    notepaper[20::37] = np.minimum(notepaper[20::37], 215)
    assert find_occupancies(notepaper) == [get_occupancy(ROWS)]


@pytest.mark.parametrize("ruling", ["grid", "none"])
def test_squared_paper_adds_no_cells(ruling):
    page = render_table(ROWS, ruling).astype(float)
    page[11::30] *= 0.75
    page[:, 11::30] *= 0.75
    assert find_occupancies(distort_page(page.astype(np.uint8), 2)) == [get_occupancy(ROWS)]


def test_plain_list_is_one_column():
    assert find_occupancies(render_table([[row[2] or "5"] for row in ROWS[1:]], "none")) == [[[True]] * 5]


@pytest.mark.parametrize("angle", [90, 183, 270])
def test_turned_table_is_read_upright(angle):
    (table,) = read_tables(distort_page(render_table(ROWS, "columns"), angle), load_number_recognizer())
    assert np.shape(table["cells"]) == np.shape(ROWS)
    pairs = list(zip(np.ravel(table["cells"]), np.ravel(ROWS), strict=True))
    assert all((cell["text"], cell["status"]) == ("", "no-digit") for cell, text in pairs if text.isalpha())
    assert all((cell["text"], cell["status"]) == ("", "ok") for cell, text in pairs if not text)
    assert np.mean([cell["text"] == text for cell, text in pairs if text and not text.isalpha()]) >= 0.75


def test_box_is_in_the_pixels_of_the_turned_page():
    page = render_table([["", "", ""], ["", "", ""], ["2537", "4725", "3452"], ["7243", "5324", "2754"]])
    (table,) = read_tables(np.rot90(page, 2).copy(), load_number_recognizer())
    left, top, width, height = table["cells"][0][0]["box"]
    assert np.allclose([left + width, top + height], np.array(page.shape[::-1]) - 78, atol=4)


@pytest.mark.parametrize(("shape", "noise"), [((1, 1), 0), ((2, 900), 6), ((60, 60), 0), ((500, 400), 6)])
def test_page_without_writing_has_no_tables(shape, noise):
    page = np.random.default_rng(0).normal(220, noise, shape).clip(0, 255).astype(np.uint8)
    assert read_tables(page, load_number_recognizer()) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [("276", "2.76"), ("08", ".08"), ("3 0.88", "30.88"), ("5.88.", "5.88"), ("1-06", "1.06"), ("4", None)],
)
def test_column_format_repairs_points_and_gaps(text, expected):
    assert infer_column_format(["2.83", "3.58", "1.09", ".84", "1.70"]).repair(text) == expected


def test_mixed_column_has_no_outliers():
    assert not list(iter_outliers([[text] for text in ["1.5", "22", "3.25", "4", "0.125", "61", "7.5", "8/9"]]))
