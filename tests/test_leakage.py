"""The leak guard finds modified copies of training images, and passes honest test sets."""

from hashlib import blake2b

import numpy as np
import pytest

from mnist_nb.data import load
from mnist_nb.data.fingerprints import compute_fingerprints, find_training_overlap, is_leak
from mnist_nb.predict import load_model

COPIES = {
    "exact": lambda images: images,
    "inverted": lambda images: 255 - images,
    "divided by 256": lambda images: images / 256,
    "two decimals": lambda images: np.round(images / 255, 2),
    **{f"above {level}": lambda images, level=level: images > level for level in (0, 50, 64, 100, 127, 150, 200)},
}


def find_overlap(pixels, trained_on):
    return find_training_overlap(load(pixels).test.images, trained_on)


def compute_format_1_fingerprints(images):
    hashes = []
    for pixels in images.reshape(-1, 784):
        contents = [pixels, np.packbits(pixels > 0), np.packbits(pixels > 127)]
        exact, *masks = (int.from_bytes(blake2b(content, digest_size=8).digest(), "little") for content in contents)
        hashes += [exact, *(mask ^ 1 for mask in masks)]  # the last bit is flipped for a grayscale image
    return np.sort(np.array(hashes, np.uint64))


@pytest.fixture(scope="module")
def trained_on(mnist):
    return compute_fingerprints(mnist.train.images)


@pytest.mark.parametrize("copy", COPIES)
def test_every_copy_is_found(copy, mnist, trained_on):
    assert find_overlap(COPIES[copy](mnist.train.images[:300]), trained_on).all()


@pytest.mark.parametrize("copy", ["divided by 256", "two decimals", "above 100"])
def test_bundled_model_finds_every_copy(copy, mnist):
    assert find_overlap(COPIES[copy](mnist.train.images[-300:]), load_model().trained_on()).all()


@pytest.mark.parametrize("level", [49, 51, 99, 102, 128])
def test_threshold_next_to_a_stored_one_is_mostly_found(level, mnist, trained_on):
    assert find_overlap(mnist.train.images[:300] > level, trained_on).mean() > 0.85


@pytest.mark.parametrize("level", range(5, 240, 12))
def test_any_threshold_is_a_leak(level, mnist, trained_on):
    assert is_leak(find_overlap(mnist.train.images[:500] > level, trained_on).sum(), 500)


@pytest.mark.parametrize("level", [None, 0, 100, 127])
def test_honest_test_set_has_no_overlap(level, mnist, trained_on):
    assert not find_overlap(mnist.test.images if level is None else mnist.test.images > level, trained_on).any()


def test_grayscale_original_of_a_binary_training_image_is_found(digits):
    assert find_overlap(digits.images, compute_fingerprints((digits.images > 100) * np.uint8(255))).all()


@pytest.mark.parametrize("copy", ["exact", "inverted", "above 0", "above 127", "divided by 256"])
def test_format_1_fingerprints_still_match(copy, mnist):
    overlap = find_overlap(
        COPIES[copy](mnist.train.images[:200]), compute_format_1_fingerprints(mnist.train.images[:100])
    )
    assert overlap.tolist() == [True] * 100 + [False] * 100


def test_fingerprints_are_small(mnist, trained_on):
    assert trained_on.nbytes < 100 * len(mnist.train)
