"""Invalid input gets one message that names the file and the cause, and no value is clipped."""

import gzip
import pickle
import shutil
import struct
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mnist_nb.data import load
from mnist_nb.data.validation import as_images
from mnist_nb.errors import InputError
from tests.formats import HEADER, PIXEL_NAMES, encode_idx, encode_png, format_csv, make_frame, make_table, write_file

DETERMINISTIC = settings(max_examples=40, derandomize=True, deadline=None, database=None)


def replace_cell(table, column, value):
    """The CSV text of `table`, with `value` in row 4 of the file."""
    cells = table.astype(object)
    cells[2, column] = value
    return format_csv(cells, HEADER)


def standardize_columns(pixels):
    return (pixels - pixels.mean(axis=0)) / pixels.std(axis=0).clip(1)


INVALID_FILES = {
    "is empty": lambda t: "",
    "no images": lambda t: format_csv([], HEADER),
    "row 41": lambda t: format_csv(t, HEADER)[:-500],
    "archive is truncated": lambda t: gzip.compress(format_csv(t).encode())[:-300],
    "web page": lambda t: "<!DOCTYPE html><p>Sign in",
    "row 4, column pixel12: the value is missing": lambda t: replace_cell(t, 13, ""),
    "row 4, column pixel12: 300": lambda t: replace_cell(t, 13, 300),
    "row 4, column pixel12: -1": lambda t: replace_cell(t, 13, -1),
    "row 4, column pixel12: 'ink'": lambda t: replace_cell(t, 13, "ink"),
    "row 4, column pixel12: 0.5 is on a 0 to 1 scale": lambda t: replace_cell(t * (t[:, :1] != 1), 13, 0.5),
    "row 4, column label: 10": lambda t: replace_cell(t, 0, 10),
    "row 4, column label: 2.5": lambda t: replace_cell(t, 0, 2.5),
    "783 columns": lambda t: format_csv(t[:, 2:]),
    "a label and 783 pixels": lambda t: format_csv(t[:, :-1]),
    "783 pixel columns": lambda t: format_csv(t[:, :-1], HEADER[:-1]),
    "8 x 8": lambda t: format_csv(t[:, :65], HEADER[:65]),
    "UTF-16": lambda t: format_csv(t, HEADER).encode("utf-16"),
    "background is gray": lambda t: format_csv(t[:, 1:] // 2 + 100, PIXEL_NAMES),
    "the pixels range from -1.": lambda t: format_csv(standardize_columns(t[:, 1:]), PIXEL_NAMES),
    "file is truncated": lambda t: encode_idx(t[:, 1:].reshape(-1, 28, 28))[:-1],
    "Parquet file is truncated": lambda t: make_frame(t).to_parquet()[:-9],
}


@pytest.mark.parametrize("cause", INVALID_FILES)
@pytest.mark.parametrize("arguments", [["predict"], ["evaluate"], ["run", "--data"]], ids=" ".join)
def test_each_command_names_the_file_and_the_cause(arguments, cause, digits, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_file(tmp_path / "forms.csv.gz", INVALID_FILES[cause](make_table(digits)))
    result = cli(*arguments, "forms.csv.gz", status=1)
    assert "forms.csv.gz" in result.err and cause in result.err
    assert len(result.err.splitlines()) == 1 and not result.out and not (tmp_path / "runs").exists()


UNSUPPORTED_FILES = {
    "MATLAB": b"MATLAB 5.0 MAT-file\0",
    "HDF5": b"\x89HDF\r\n\x1a\n\0",
    "ARFF": b"% MNIST\n\n@RELATION mnist\n",
    "LIBSVM": b"7 203:84 204:185\n",
    "pickle": gzip.compress(pickle.dumps([7])),
    "Arrow": b"ARROW1\0\0",
    "JSON": b'[{"label": 7}]',
    "xls": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "7z": b"7z\xbc\xaf\x27\x1c",
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\n",
}


@pytest.mark.parametrize("format_name", UNSUPPORTED_FILES)
def test_unsupported_format_is_named(format_name, tmp_path):
    path = write_file(tmp_path / "mnist.data", UNSUPPORTED_FILES[format_name])
    write_file(tmp_path / "empty.log", "")
    for source in (path, tmp_path):
        with pytest.raises(InputError, match=f"mnist.data: unsupported format: .*{format_name}"):
            load(source)


@pytest.mark.parametrize("archive_format", [None, "zip", "gztar"])
def test_corrupt_png_is_not_called_a_corrupt_archive(archive_format, digits, tmp_path):
    source = write_file(tmp_path / "images/7/a.png", encode_png(digits.images[0])[:100]).parents[1]
    with pytest.raises(InputError, match=r"a\.png: the image is corrupt"):
        load(shutil.make_archive(source, archive_format, source) if archive_format else source)


def test_label_count_must_match(digits, tmp_path):
    np.savez(tmp_path / "a.npz", x_train=digits.images, y_train=digits.labels[1:])
    with pytest.raises(InputError, match=r"39 labels.*40 images"):
        load(tmp_path / "a.npz")


def test_too_few_training_images_are_rejected(digits, cli, tmp_path):
    np.save(tmp_path / "few.npy", make_table(digits))
    assert "Too few images" in cli("run", "--data", tmp_path / "few.npy", "--out", tmp_path / "run", status=1).err


def test_pickled_array_is_not_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}]), allow_pickle=True)
    with pytest.raises(InputError, match="Python objects"):
        load(tmp_path / "a.npy")


@pytest.mark.parametrize(("value", "message"), [(300, "300 is not"), (np.nan, "missing"), (-3, "range from -3 to 255")])
def test_as_images_rejects_a_stray_value(value, message, digits):
    images = digits.images.astype(float)
    images[0, 0, 5] = value
    with pytest.raises(InputError, match=f"row 1, column 6: .*{message}"):
        as_images(images)


def test_input_past_a_limit_is_rejected_in_little_memory(tmp_path):
    write_file(tmp_path / "billion.idx", struct.pack(">4I", 0x803, 10**9, 28, 28))
    write_file(tmp_path / "line.csv.gz", gzip.compress(b"0" * 50_000_000, 1))
    write_file(tmp_path / "zeros.tar.gz", gzip.compress(bytes(60_000_000), 6))
    with zipfile.ZipFile(tmp_path / "zeros.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("train.csv", b"0," * 40_000_000)
    tracemalloc.start()
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="past the limit"):
            load(path)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 10_000_000


@DETERMINISTIC
@given(st.one_of(st.integers(max_value=-1), st.integers(min_value=256)), st.integers(1, 784))
def test_out_of_range_value_never_wraps_around(digits, tmp_path_factory, value, column):
    path = write_file(tmp_path_factory.mktemp("wrap") / "digits.csv", replace_cell(make_table(digits), column, value))
    with pytest.raises(InputError, match=f"row 4, column pixel{column - 1}:"):
        load(path)


@pytest.fixture(scope="module")
def valid_files(digits, tmp_path_factory):
    directory, text = tmp_path_factory.mktemp("valid"), format_csv(make_table(digits), HEADER).encode()
    write_file(directory / "a.csv", text)
    shutil.make_archive(directory / "a", "gztar", directory, "a.csv")
    write_file(directory / "a.csv.gz", gzip.compress(text, mtime=0))
    write_file(directory / "a.idx", encode_idx(digits.images))
    np.save(directory / "a.npy", digits.images)
    np.savez_compressed(directory / "a.npz", digits.images)
    return sorted(directory.iterdir())


@settings(DETERMINISTIC, max_examples=200)
@given(st.integers(0, 5), st.floats(0, 1), st.binary(max_size=3))
def test_corrupt_file_keeps_all_rows_or_is_rejected(valid_files, tmp_path_factory, index, position, replacement):
    content = valid_files[index].read_bytes()
    offset = int(position**3 * (len(content) - 1))  # most often in the header
    path = tmp_path_factory.mktemp("corrupt") / valid_files[index].name
    try:
        dataset = load(write_file(path, content[:offset] + replacement + content[offset + 1 :]))
    except InputError as error:
        assert path.name in str(error)
    else:
        assert len(dataset.train) + len(dataset.test) == 40
