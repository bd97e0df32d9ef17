"""`mnist-nb read page.jpg`."""

import csv
import io
import json

import cv2
import numpy as np
import pytest
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont, ImageOps

from mnist_nb.errors import InputError
from mnist_nb.handwriting.assembly import summarize_number
from mnist_nb.handwriting.number_prediction import CharacterPrediction, NumberPrediction
from mnist_nb.handwriting.number_recognizer import load_number_recognizer
from mnist_nb.handwriting.page_reader import read_full_page
from mnist_nb.handwriting.rows import read_page, read_pages
from mnist_nb.imaging.background import compute_page_ink_map
from mnist_nb.imaging.io import convert_to_grayscale
from mnist_nb.imaging.layout import detect_layout
from tests.scenes import get_test_digits, make_photo, render_rows

ROWS = ["007 1234", "5689", "40 2"]


@pytest.fixture
def read_image(tmp_path):
    def read(image):
        image.save(tmp_path / "page.jpg", quality=90)
        return read_page(tmp_path / "page.jpg")

    return read


def remove_spaces(page):
    return page.text.replace(" ", "").splitlines()


def make_broken_stroke_photo():
    ink = render_rows(ROWS)
    ink[198:202] = 0
    return make_photo(ink)


def make_dark_surround_photo():
    return ImageOps.expand(make_photo(render_rows(ROWS)), 90, (70, 50, 40)).rotate(5, fillcolor=(70, 50, 40))


PAGES = {
    "plain": lambda: make_photo(render_rows(ROWS)),
    "descending, in shadow": lambda: make_photo(render_rows(ROWS, slope=0.18), shadow=0.55),
    "ascending": lambda: make_photo(render_rows(ROWS, slope=-0.15, origin=(40, 120))),
    "vignetting": lambda: make_photo(render_rows(ROWS, (520, 330), origin=(15, 15)), vignetting=0.8),
    "ruled": lambda: make_photo(render_rows(ROWS), lines=lambda x, y: y % 52 == 15),
    "squared": lambda: make_photo(render_rows(ROWS), lines=lambda x, y: (y % 40 < 2) | ((x + y // 30) % 40 < 2)),
    "chalk": lambda: make_photo(render_rows(ROWS), (240, 240, 240), (30, 50, 40)),
    "touching": lambda: make_photo(render_rows(ROWS, spacing=-1)),
    "small": lambda: make_photo(render_rows(ROWS, side=20, spacing=3)),
    "broken strokes": make_broken_stroke_photo,
    "dark surround": make_dark_surround_photo,
}


@pytest.mark.parametrize("name", PAGES)
def test_rows_keep_order_leading_zeros_and_gaps(name, read_image):
    assert read_image(PAGES[name]()).text.splitlines() == ROWS


@pytest.mark.parametrize("angle", [90, 180, 270, 12, 173])
def test_rotated_page_is_read_upright_with_boxes_on_the_ink(angle, read_image):
    image = make_photo(render_rows(ROWS)).rotate(angle, Image.Resampling.BICUBIC, True, fillcolor=(235, 230, 220))
    page = read_image(image)
    assert page.text.splitlines() == ROWS and page.rotation == -round(angle / 90) * 90 % 360
    is_ink = np.asarray(image.convert("L")) < 100
    for left, top, width, height in (digit["box"] for row in page.rows for digit in row["digits"]):
        assert is_ink[top : top + height, left : left + width].mean() > 0.1

    covered = np.zeros_like(is_ink)
    for left, top, width, height in (number["box"] for row in page.rows for number in row["numbers"]):
        covered[top : top + height, left : left + width] = True
    assert covered[is_ink].mean() > 0.99


def test_points_signs_and_slashes_are_kept(read_image):
    rows = ["24.6  3,75", "-42  3/4", "24/03/2025"]
    page = read_image(make_photo(render_rows(rows)))
    assert [[number["text"] for number in row["numbers"]] for row in page.rows] == [row.split() for row in rows]


@pytest.mark.parametrize("spacing", [35, 55, 90])
def test_evenly_spaced_digits_are_grouped_uniformly(spacing, read_image):
    text = read_image(make_photo(render_rows(["12345", "67890"], (800, 320), spacing=spacing))).text
    assert text in ("12345\n67890", "1 2 3 4 5\n6 7 8 9 0")


COMBS = {
    "open": lambda x, y: ((x % 70 < 2) & (y > 55)) | (y > 133),
    "ticks": lambda x, y: ((x % 70 < 2) & (y > 110)) | (y > 133),
    "closed": lambda x, y: ((x % 70 < 2) & (y > 55)) | (y > 133) | (abs(y - 56) < 1.5),
    "boxes": lambda x, y: (y > 55) & (x % 70 < 64) & ((x % 70 < 2) | (x % 70 > 61) | (y > 133) | (y < 58)),
}


@pytest.mark.parametrize("height", [160, 600])
@pytest.mark.parametrize("name", COMBS)
def test_comb_dividers_are_not_digits(name, height, read_image):
    def is_on_comb(x, y):
        return COMBS[name](x, y) & (y < 136) & (x >= 70) & (x < (770 if name == "boxes" else 772))

    ink = render_rows(["0011052"], (840, height), side=60, origin=(68, 66), pitch=70)
    assert (
        read_image(make_photo(np.maximum(ink, np.fromfunction(lambda y, x: is_on_comb(x, y), ink.shape)))).text
        == "0011052"
    )


def test_table_lines_separate_numbers(read_image):
    ink = sum(render_rows(["2345", "6789"], origin=(left, 60), spacing=4) for left in (45, 250))
    ink[30:260, [30, 31, 236, 237, 440, 441]] = ink[[30, 31, 146, 147, 259], 30:442] = 1
    assert read_image(make_photo(ink)).text == "2345 2345\n6789 6789"


def make_digit_grid(row_count, column_count):
    digits = get_test_digits()[2000 : 2000 + row_count * column_count]
    grid = digits.images.reshape(row_count, column_count, 28, 28).transpose(0, 2, 1, 3).reshape(28 * row_count, -1)
    return grid, digits.labels.reshape(row_count, column_count)


@pytest.mark.parametrize(("row_count", "column_count"), [(30, 4), (3, 40)])
def test_aligned_columns_and_sprite_sheets_lose_no_digit(row_count, column_count, read_image):
    grid, labels = make_digit_grid(row_count, column_count)
    rows = remove_spaces(read_image(Image.fromarray(grid)))
    assert [len(row) for row in rows] == [column_count] * row_count
    assert (np.array([list(row) for row in rows]) == labels.astype(str)).mean() > 0.96


def test_column_of_ones_is_not_a_ruled_line(read_image):
    assert (
        remove_spaces(read_image(make_photo(render_rows(["121"] * 12, (160, 640), 32, 6, origin=(40, 20)))))
        == ["121"] * 12
    )


def test_layout_of_5000_digits_keeps_every_row_and_glyph():
    layout = detect_layout(compute_page_ink_map(255 - make_digit_grid(50, 100)[0]))
    glyph_counts = [sum(len(segment.glyphs) for segment in row.segments) for row in layout.rows]
    assert (
        len(glyph_counts) == 50 and min(glyph_counts) == 100 and sum(glyph_counts) < 5050
    )  # a few digits are in two pieces


class StubRecognizer:
    """Reads every crop as a 7 in its leftmost part, and skips the remaining ink."""

    classifier_directory = None

    def recognize(self, crops):
        return [NumberPrediction.from_characters([CharacterPrediction("7", 1.0, 10, 40)]) for _ in crops]


def test_ink_that_the_recognizer_skips_is_reported():
    ink = render_rows(["73", "73"])
    for y in (95, 200):
        cv2.drawMarker(ink, (175, y), 1, cv2.MARKER_CROSS, 44, 5)
    rows, _ = read_full_page(convert_to_grayscale(make_photo(ink)), StubRecognizer())
    assert [summarize_number(number)[::2] for row in rows for number in row] == [("73?", "unsure")] * 2


def test_words_do_not_become_numbers(read_image):
    image, font = Image.new("L", (760, 300), 235), ImageFont.truetype(font_manager.findfont("DejaVu Sans"), 40)
    ImageDraw.Draw(image).text(
        (30, 30), "Shopping list for school\nTotal 128.50 paid\nwith many thanks", 20, font, spacing=40
    )
    [row] = read_image(image).rows
    assert [number["text"] for number in row["numbers"] if number["status"] != "no-digit"] == ["128.50"]
    assert row["text"] == "? 128.50 ?"


@pytest.mark.parametrize("sigma", [(1, 1), (3, 3), (7, 7), (1.2, 7)])
def test_texture_has_no_digits(sigma, read_image):
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(500, 500)), (0, 0), sigma[0], sigmaY=sigma[1])
    assert read_image(Image.fromarray(np.uint8(255 * (noise < 1.2 * noise.std())))).rows == []


@pytest.mark.parametrize("size", [(1, 1), (300, 1), (1, 300), (5, 5), (40, 40), (600, 400)])
@pytest.mark.parametrize("value", [0, 255])
def test_blank_image_of_any_size_has_no_rows(size, value, read_image):
    assert read_image(Image.new("L", size, value)).rows == []


def test_tight_crop_reads_as_the_recognizer_reads_it(tmp_path):
    image = make_photo(render_rows(["305.82"], (300, 76), origin=(12, 3), spacing=5), lines=lambda x, y: y == 66)
    image.save(tmp_path / "crop.png")
    [expected] = load_number_recognizer().recognize([convert_to_grayscale(image)])
    [row] = read_page(tmp_path / "crop.png").rows
    assert row["text"] == expected.text == "305.82"
    assert row["numbers"][0]["confidence"] == pytest.approx(expected.confidence, abs=1e-3)
    lefts = [digit["box"][0] for digit in row["digits"]]
    assert lefts == sorted(set(lefts)) and abs(lefts[0] - 12) < 5


def test_json_boxes_are_in_source_pixels(cli, tmp_path):
    image = make_photo(render_rows(["35"], (1200, 900), side=70, origin=(500, 300)))
    image.resize((3600, 2700)).save(tmp_path / "page.jpg")
    [page] = json.loads(cli("read", tmp_path / "page.jpg", "--format", "json", "--annotate", tmp_path / "out").out)
    [number], (first, second) = page["rows"][0]["numbers"], page["rows"][0]["digits"]
    assert (number["text"], number["status"], first["digit"], second["digit"]) == ("35", "ok", 3, 5)
    assert abs(first["box"][0] - 1500) < 10 and abs(first["box"][3] - 150) < 15 and number["box"][0] == first["box"][0]
    assert (np.asarray(Image.open(tmp_path / "out" / "page.jpg.read.png")) == (0x1F, 0x7A, 0x55)).all(axis=2).any()


def test_csv_keeps_the_point_and_continues_after_a_missing_file(cli, tmp_path):
    make_photo(render_rows(["0.8"])).save(tmp_path / "page.png")
    result = cli("read", tmp_path / "missing.png", tmp_path / "page.png", "--format", "csv", status=1)
    rows = list(csv.DictReader(io.StringIO(result.out)))
    assert [(row["digit"], row["character"]) for row in rows] == [("0", "0"), ("", "."), ("8", "8")]
    assert "missing.png" in result.err


def test_pdf_pages_have_headings_and_numbers(cli, tmp_path):
    first, second = (make_photo(render_rows([text], (400, 400))) for text in ("234", "567"))
    first.save(path := tmp_path / "scan.pdf", save_all=True, append_images=[second], resolution=300)
    assert cli("read", path).out == f"# {path}:1\n234\n# {path}:2\n567\n"
    assert [(page.reference.number, page.text) for page in read_pages(path)] == [(1, "234"), (2, "567")]
    with pytest.raises(InputError, match="contains 2 pages"):
        read_page(path)


def test_model_option_is_checked_before_any_page_is_read(cli, tmp_path):
    make_photo(render_rows(["42"])).save(tmp_path / "page.png")
    result = cli("read", tmp_path / "page.png", "--model", tmp_path / "missing", status=1)
    assert not result.out and "missing" in result.err


def test_small_writing_on_a_large_page_is_reloaded_at_full_resolution(tmp_path):
    ink = render_rows(ROWS, (2200, 2000), side=20, spacing=3)
    Image.fromarray(np.uint8(255 - 230 * ink)).save(tmp_path / "page.png")
    page = read_page(tmp_path / "page.png")
    assert page.scale == 1 and page.text.splitlines() == ROWS
