"""The same digits give the same arrays, in every supported format."""

import bz2
import gzip
import lzma
import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from scipy.ndimage import rotate

from mnist_nb.data import iter_blocks, load
from mnist_nb.data.dataset import Digits
from mnist_nb.data.fingerprints import hash_digits
from mnist_nb.data.image_directory import list_image_files
from mnist_nb.data.validation import as_images
from mnist_nb.errors import InputError
from tests.formats import (
    CSV_STYLES,
    HEADER,
    PIXEL_NAMES,
    assert_digits_equal,
    encode_idx,
    encode_png,
    format_csv,
    make_frame,
    make_table,
    write_file,
)

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


@pytest.mark.parametrize("style", CSV_STYLES)
def test_csv_styles_give_the_same_digits(style, digits, tmp_path):
    path = write_file(tmp_path / "digits.csv", CSV_STYLES[style](make_table(digits)))
    assert_digits_equal(load(path).train, digits)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(list(CSV_STYLES)), st.integers(0, 9000), st.integers(12, 40))
def test_any_digits_survive_a_round_trip(mnist, tmp_path_factory, style, start, count):
    expected = mnist.test[start : start + count]
    path = write_file(tmp_path_factory.mktemp("round-trip") / "digits.csv", CSV_STYLES[style](make_table(expected)))
    assert_digits_equal(load(path).train, expected)


@pytest.mark.parametrize("options", [{"index": False}, {"index": False, "header": False}, {}, {"header": False}])
def test_pandas_index_is_neither_a_label_nor_an_id(options, digits, tmp_path):
    make_frame(make_table(digits))[PIXEL_NAMES].to_csv(tmp_path / "digits.csv", **options)
    test = load(tmp_path / "digits.csv").test
    assert test.labels is None and test.ids is None
    np.testing.assert_array_equal(test.images, digits.images)


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".bz2", bz2), (".xz", lzma)])
def test_compressed_csv_is_read(suffix, module, digits, tmp_path):
    write_file(tmp_path / f"train.csv{suffix}", module.compress(format_csv(make_table(digits)).encode()))
    assert_digits_equal(load(tmp_path).train, digits)


def test_zip_metadata_from_macos_is_ignored(digits, tmp_path):
    with zipfile.ZipFile(tmp_path / "digits.zip", "w") as archive:
        archive.writestr("digits.csv", format_csv(make_table(digits)))
        archive.writestr("__MACOSX/._digits.csv", b"\0\5\26\7")
    assert_digits_equal(load(tmp_path / "digits.zip").train, digits)


@pytest.mark.parametrize("archive_format", [None, "zip", "tar", "gztar"])
def test_competition_directory_and_its_archives_are_read(archive_format, competition, mnist, tmp_path):
    dataset = load(
        shutil.make_archive(tmp_path / "all", archive_format, competition) if archive_format else competition
    )
    assert_digits_equal(dataset.train, mnist.train[:1500])
    assert (len(dataset.test), dataset.test.labels, dataset.test.ids) == (500, None, None)


@pytest.mark.parametrize(("separator", "suffix", "compress"), [("-", "", bytes), (".", ".gz", gzip.compress)])
def test_idx_images_find_their_labels(separator, suffix, compress, digits, tmp_path):
    images = write_file(tmp_path / f"train-images{separator}idx3-ubyte{suffix}", compress(encode_idx(digits.images)))
    write_file(tmp_path / f"train-labels{separator}idx1-ubyte{suffix}", compress(encode_idx(digits.labels)))
    assert_digits_equal(load(tmp_path).train, digits)
    assert_digits_equal(load(images).train, digits)


def test_qmnist_labels_are_the_first_column(digits, tmp_path):
    images = write_file(tmp_path / "qmnist-test-images-idx3-ubyte", encode_idx(digits.images))
    labels = np.column_stack([digits.labels, np.full((40, 7), 2578)])
    write_file(tmp_path / "qmnist-test-labels-idx2-int.gz", gzip.compress(encode_idx(labels, 0x0C, ">i4")))
    assert_digits_equal(load(tmp_path).test, digits)
    assert_digits_equal(load(images).train, digits)


def test_numpy_and_parquet_files_are_read(digits, tmp_path):
    np.savez(tmp_path / "a.npz", x_train=digits.images, y_train=digits.labels, x_test=digits.images / 255)
    np.save(tmp_path / "a.npy", np.asfortranarray(make_table(digits)))
    make_frame(make_table(digits)).set_axis(np.arange(40) * 3).to_parquet(tmp_path / "a.parquet")
    for name in ("a.npz", "a.npy", "a.parquet"):
        assert_digits_equal(load(tmp_path / name).train, digits)
    np.testing.assert_array_equal(load(tmp_path / "a.npz").test.images, digits.images)


IMAGE_CELLS = {
    "struct": lambda image: {"bytes": encode_png(image), "path": None},
    "bytes": encode_png,
    "list": lambda image: image.ravel().tolist(),
    "list of rows": lambda image: image.tolist(),
}


@pytest.mark.parametrize("cell", IMAGE_CELLS)
@pytest.mark.parametrize("pattern", ["mnist/{}-0000{}-of-00002.parquet", "mnist/{}/000{}.parquet"])
def test_hugging_face_shards_are_joined_in_order(cell, pattern, digits, tmp_path):
    frame = pd.DataFrame({"image": list(map(IMAGE_CELLS[cell], digits.images)), "label": digits.labels})
    for index, shard in enumerate([frame[:25], frame[25:]]):
        write_file(tmp_path / pattern.format("train", index), shard.to_parquet(index=False))
        write_file(tmp_path / pattern.format("test", index), shard.assign(label=-1).to_parquet(index=False))
    dataset = load(tmp_path)
    assert_digits_equal(dataset.train, digits)
    assert_digits_equal(dataset.test, Digits(digits.images))


def test_missing_shard_is_an_error(digits, tmp_path):
    make_frame(make_table(digits)).to_parquet(tmp_path / "train-00000-of-00003.parquet")
    with pytest.raises(InputError, match="1 of the 3 shards"):
        load(tmp_path)


def test_xlsx_table_is_found_behind_a_title_and_another_sheet(digits, tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes"])
    sheet = workbook.create_sheet("Digits")
    for row in [["Forms, May"], [], HEADER, *make_table(digits[:10]).tolist()]:
        sheet.append(row)
    workbook.save(tmp_path / "train.xlsx")
    assert_digits_equal(load(tmp_path).train, digits[:10])
    workbook.copy_worksheet(sheet)
    workbook.save(tmp_path / "train.xlsx")
    with pytest.raises(InputError, match="both hold images"):
        load(tmp_path)


LABEL_STYLES = {
    "one column": lambda labels: format_csv(labels[:, None]),
    "header": lambda labels: format_csv(labels[:, None], ["Label"]),
    "pandas index": lambda labels: pd.Series(labels).to_csv(),
    "pandas column number": lambda labels: pd.Series(labels).to_csv(index=False),
    "floats": lambda labels: format_csv([[f"{label:.18e}"] for label in labels]),
    "one-hot": lambda labels: format_csv(np.eye(10, dtype=int)[labels]),
    "title and remarks": lambda labels: "Forms, May\n" + format_csv([(n, "ok") for n in labels], ["Label", "Remarks"]),
    "ids": lambda labels: format_csv(enumerate(labels), ["id", "label"], ";"),
}


@pytest.mark.parametrize("style", LABEL_STYLES)
def test_labels_are_read_from_their_own_csv(style, digits, tmp_path):
    images = write_file(tmp_path / "train_images.csv", format_csv(make_table(digits)[:, 1:]))
    write_file(tmp_path / "train_labels.csv", LABEL_STYLES[style](digits.labels))
    assert_digits_equal(load(tmp_path).train, digits)
    assert_digits_equal(load(images).train, digits)


def test_labels_are_joined_by_id(digits, tmp_path):
    frame = make_frame(make_table(digits)).rename("form {}".format).rename_axis("id")
    frame[PIXEL_NAMES].to_csv(tmp_path / "x_train.csv")
    frame["label"][::-1].to_csv(tmp_path / "y_train.csv")
    assert_digits_equal(load(tmp_path).train, digits)


@pytest.mark.parametrize("archive_format", [None, "zip", "gztar"])
def test_unlabelled_test_images_are_in_numeric_order(archive_format, digits, tmp_path):
    for index, (image, label) in enumerate(zip(digits.images[:12], digits.labels, strict=False), start=1):
        for directory in (f"trainingSet/trainingSet/{label}", "testSet/testSet", "testSample"):
            write_file(tmp_path / "images" / directory / f"img_{index}.png", encode_png(image))
    source = tmp_path / "images"
    source = Path(shutil.make_archive(source, archive_format, source)) if archive_format else source
    dataset = load(source)
    assert sorted(dataset.train.labels) == sorted(digits.labels[:12])
    assert_digits_equal(dataset.test, Digits(digits.images[:12]))
    with pickle.loads(pickle.dumps(list_image_files(source)[0])).open() as stream:
        assert stream.read(4) == b"\x89PNG"


def test_archive_beside_its_extracted_copy_is_read_once(digits, tmp_path):
    write_file(tmp_path / "trainingSet/7/a.png", encode_png(digits.images[0]))
    shutil.make_archive(tmp_path / "trainingSet", "gztar", tmp_path, "trainingSet")
    shutil.make_archive(tmp_path / "trainingSet", "zip", tmp_path / "trainingSet")
    assert_digits_equal(load(tmp_path).train, digits[:1])


@pytest.mark.parametrize("shape", [(-1, 784), (-1, 28, 28), (-1, 28, 28, 1)])
@pytest.mark.parametrize(("low", "high"), [(0, 255), (0, 1), (0, 2), (0, 16), (0, 100), (-1, 1), (-0.4242, 2.8215)])
def test_arrays_on_any_linear_scale_are_restored(shape, low, high, digits):
    pixels = low + digits.images.reshape(shape) / 255 * (high - low)
    assert_digits_equal(load(pixels, digits.labels.astype(str)).train, digits)


def test_signed_bytes_and_half_floats_are_restored(digits):
    for pixels in ((digits.images - 128.0).astype(np.int8), (digits.images / 255).astype(np.float16)):
        np.testing.assert_array_equal(load(pixels).test.images, digits.images)


def test_faint_images_of_varying_contrast_are_unchanged(digits):
    images = (digits.images * np.geomspace(0.2, 1, 40)[:, None, None]).astype(np.uint8)
    np.testing.assert_array_equal(load(images).test.images, images)


def test_frame_single_image_and_binary_images_are_read(digits):
    assert_digits_equal(load(make_frame(make_table(digits)).astype({"label": str})).train, digits)
    np.testing.assert_array_equal(load(digits.images[0]).test.images, digits.images[:1])
    np.testing.assert_array_equal(load((digits.images > 127).astype(int)).test.images, (digits.images > 127) * 255)


def test_as_images_does_not_depend_on_the_batch(digits):
    images = digits.images.astype(float)
    variants = [images, images / 255, 255 - images, images / 16, images / 2 + 100, (images - 33.3) / 78.6]
    batch = np.concatenate([*variants, images.transpose(0, 2, 1), np.zeros((1, 28, 28)), np.full((1, 28, 28), 255)])
    result = as_images(batch)
    np.testing.assert_array_equal(result, np.concatenate([as_images(image) for image in batch]))
    assert np.abs(result[:240] - np.tile(images, (6, 1, 1))).max() <= 3
    np.testing.assert_array_equal(result[240:280], images.transpose(0, 2, 1))
    assert not result[280:].any()


@pytest.mark.parametrize("name", ["digits.csv", "kagglemnist.csv", "emnist-digits-test.csv"])
@pytest.mark.parametrize("axes", [(0, 1, 2), (0, 2, 1)], ids=["upright", "transposed"])
def test_transposition_is_decided_by_content(name, axes, digits, tmp_path):
    path = write_file(tmp_path / name, format_csv(make_table(Digits(digits.images.transpose(axes), digits.labels))))
    assert_digits_equal(load(path).train, digits)


def test_small_test_set_is_transposed_with_its_training_set(digits, tmp_path):
    transposed = digits.images.transpose(0, 2, 1)
    np.savez(tmp_path / "a.npz", x_train=transposed, y_train=digits.labels, x_test=transposed[:2])
    np.testing.assert_array_equal(next(iter_blocks(tmp_path / "a.npz")).images, digits.images[:2])


@pytest.mark.parametrize("angle", [45, 60, 90, -60, -90, 180])
def test_rotated_digits_are_unchanged(angle, mnist):
    images = rotate(mnist.test.images[:100], angle, axes=(1, 2), reshape=False, order=1)
    np.testing.assert_array_equal(load(images).test.images, images)


def test_wide_shapes_are_unchanged():
    images = []
    for heel_height in range(8, 14):
        for toe_height in range(14, 19):
            ImageDraw.Draw(shoe := Image.new("L", (28, 28))).polygon(
                [0, toe_height, 27, heel_height, 27, 20, 0, 20], 200
            )
            images.append(np.asarray(shoe))
    np.testing.assert_array_equal(load(np.array(images)).test.images, images)


@pytest.mark.skipif(not FASHION_MNIST.exists(), reason="needs Debian's dataset-fashion-mnist")
@pytest.mark.parametrize("classes", [range(10), [5], [7], [9], [5, 7, 9]])
def test_fashion_mnist_is_unchanged(classes, tmp_path):
    path = FASHION_MNIST / "t10k-images-idx3-ubyte.gz"
    stored = np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=16).reshape(-1, 28, 28)
    labels = load(path).train.labels
    expected = Digits(stored, labels)[np.isin(labels, classes)][:200]
    assert_digits_equal(load(write_file(tmp_path / "a.csv", format_csv(make_table(expected)))).train, expected)
    np.testing.assert_array_equal(as_images(expected.images), expected.images)


@pytest.mark.parametrize(
    "ids", [list(range(40)), list(range(40, 0, -1)), [2**53 + n for n in range(40)], [f"{n:03}" for n in range(40)]]
)
@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_ids_are_kept_exactly(ids, suffix, digits, tmp_path):
    frame = make_frame(make_table(digits))[PIXEL_NAMES].copy().assign(Id=ids)
    (frame.to_csv if suffix == ".csv" else frame.to_parquet)(tmp_path / f"test{suffix}", index=False)
    assert load(tmp_path).test.ids.tolist() == load(frame).test.ids.tolist() == ids


def test_sample_submission_gives_the_header_and_missing_ids(digits, tmp_path):
    pixels = make_table(digits)[:, 1:]
    path = write_file(tmp_path / "test.csv", format_csv(pixels, PIXEL_NAMES))
    write_file(tmp_path / "sample_submission.csv", format_csv([(n, 0) for n in range(40)], ["key", "digit"]))
    for source in (tmp_path, path):
        assert load(source).submission_header == ("key", "digit") and load(source).test.ids.tolist() == list(range(40))
    write_file(path, format_csv(np.column_stack([range(39, -1, -1), pixels]), ["key", *PIXEL_NAMES]))
    assert load(tmp_path).test.ids.tolist() == list(range(39, -1, -1))


def test_digest_includes_only_nondefault_ids_and_header(digits):
    default_ids, shifted_ids = (Digits(digits.images, digits.labels, np.arange(40) + start) for start in (1, 0))
    assert hash_digits(digits) == hash_digits(default_ids) == "48990306d0a4f9a1c997bc3f1580526a"
    assert len({hash_digits(digits), hash_digits(shifted_ids), hash_digits(digits, header=("id", "label"))}) == 3


def test_iter_blocks_holds_one_block(mnist, tmp_path):
    np.save(tmp_path / "many.npy", mnist.test.images)
    sizes = [len(block) for block in iter_blocks(tmp_path / "many.npy")]
    assert sum(sizes) == 10_000 and max(sizes) <= 2048


def test_practice_split_is_fixed():
    practice = load("practice")
    assert (len(practice.train), len(practice.test)) == (42_000, 28_000)
    assert practice.train.labels[:8].tolist() == [0, 4, 1, 2, 7, 9, 7, 1]
