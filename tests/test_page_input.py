"""Listing and loading the pages of images, PDF and TIFF files, directories and zips."""

import pickle
import struct
import zipfile
import zlib

import numpy as np
import pypdfium2
import pytest
from PIL import Image

from mnist_nb.data.pages import list_pages
from mnist_nb.errors import InputError
from mnist_nb.imaging import io as image_io

VALUES = [40, 120, 200]


def save_document(path, values=VALUES, size=(60, 40)):
    first, *others = (Image.new("L", size, value) for value in values)
    first.save(path, save_all=True, append_images=others)
    return path


def load_values(pages):
    return [int(np.median(page.load()[0])) for page in pages]


@pytest.mark.parametrize("name", ["scan.pdf", "scan.TIFF"])
@pytest.mark.parametrize("is_zipped", [False, True])
def test_pages_load_in_order_after_pickling(name, is_zipped, tmp_path):
    source = save_document(tmp_path / name)
    if is_zipped:
        with zipfile.ZipFile(source := tmp_path / "scans.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(tmp_path / name, name)
            archive.writestr("notes.txt", "not a page")
    pages = [pickle.loads(pickle.dumps(page)) for page in list_pages(source)]
    assert load_values(pages) == pytest.approx(VALUES, abs=2)
    assert pages[2].number == 3 and pages[2].name.endswith(f"{name}:3")


def test_directory_lists_only_images_and_documents(tmp_path):
    save_document(tmp_path / "b.pdf")
    Image.new("L", (9, 9), 7).save(tmp_path / "a.png")
    (tmp_path / "train.csv").write_text("label,pixel0\n")
    assert load_values(list_pages(tmp_path)) == pytest.approx([7, *VALUES], abs=2)


@pytest.mark.parametrize("name", ["scan", "scan.jpg"])
def test_pdf_is_identified_by_contents(name, tmp_path):
    save_document(tmp_path / "scan.pdf").rename(tmp_path / name)
    assert load_values(list_pages(tmp_path / name)) == pytest.approx(VALUES, abs=2)


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.png", "the image is corrupt"), ("a.pdf", "the PDF is corrupt"), ("a.tif", "the image is corrupt")],
)
def test_truncated_file_is_one_error_page(name, message, tmp_path):
    path = save_document(tmp_path / name, [90])
    path.write_bytes(path.read_bytes()[:60])
    Image.new("L", (9, 9), 7).save(tmp_path / "b.png")
    corrupt, intact = list_pages(tmp_path)
    with pytest.raises(InputError, match=message) as error:
        corrupt.load()
    assert "archive" not in str(error.value) and load_values([intact]) == [7]


def test_truncated_tiff_keeps_its_intact_pages(tmp_path):
    path = save_document(tmp_path / "scan.tif")
    path.write_bytes(path.read_bytes()[:-1000])
    *intact, corrupt = list_pages(path)
    assert load_values(intact) == VALUES[:2]
    with pytest.raises(InputError, match=r"scan\.tif:3: the image is corrupt"):
        corrupt.load()


@pytest.mark.parametrize(("name", "message"), [("missing.pdf", "missing.pdf"), ("", "contains no image or PDF")])
def test_input_without_pages_is_an_error_page(name, message, tmp_path):
    [page] = list_pages(tmp_path / name)
    with pytest.raises(InputError, match=message):
        page.load()


def test_oversized_image_is_refused_from_its_header(tmp_path):
    Image.new("L", (1, 1)).save(path := tmp_path / "a.png")
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 12_000, 12_000) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(InputError, match="past the limit of 120 megapixels"):
        list_pages(path)[0].load()


def test_oversized_image_inside_a_pdf_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(image_io, "MAX_PIXELS", 2000)
    with pytest.raises(InputError, match="past the limit"):
        list_pages(save_document(tmp_path / "scan.pdf"))[0].load()


@pytest.mark.parametrize("name", ["scan.pdf", "scan.tif"])
def test_page_count_limit(name, tmp_path, monkeypatch):
    monkeypatch.setattr(image_io, "MAX_PAGE_COUNT", 2)
    [page] = list_pages(save_document(tmp_path / name))
    assert "page count is past the limit" in page.error


def test_poster_sized_pdf_page_is_rendered_at_the_working_size(tmp_path):
    pdf = pypdfium2.PdfDocument.new()
    pdf.new_page(14_400, 14_400)
    pdf.save(tmp_path / "poster.pdf")
    image, _ = list_pages(tmp_path / "poster.pdf")[0].load(working_pixels=250_000)
    assert image.size == pytest.approx((500, 500), abs=1)
