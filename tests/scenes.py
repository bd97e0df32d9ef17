"""Synthetic photos of handwriting, composed from MNIST's test digits."""

from functools import cache

import cv2
import numpy as np
from PIL import Image

from mnist_nb.data import load

LINE_COLOR = np.array([0.55, 0.6, 0.75])  # transmittance of a blue ruled line


@cache
def get_test_digits():
    return load().test


@cache
def get_digit_image(digit, variant=None):
    """Return the test image closest to the mean of its class, or else its `variant`-th one. No model is involved."""
    images = get_test_digits().images[get_test_digits().labels == digit]
    if variant is None:
        variant = np.linalg.norm(images - images.mean(axis=0), axis=(1, 2)).argmin()
    return images[variant]


def render_character(character, side, variant=None):
    """Return a digit, a space or one of `.,-/` as ink from 0 to 1, `side` pixels tall and without side margins."""
    if character == " ":
        return np.zeros((side, side * 2 // 3))
    if character.isdigit():
        image = cv2.resize(get_digit_image(int(character), variant), (side, side), interpolation=cv2.INTER_CUBIC)
    else:
        strokes = {".": (50, 84, 51, 85), ",": (54, 80, 44, 98), "-": (30, 54, 70, 52), "/": (70, 4, 32, 97)}
        points = (np.reshape(strokes[character], (2, 2)) * side // 100).tolist()
        thickness = max(side // (9 if character == "." else 14), 1)
        image = cv2.line(np.zeros((side, side), np.uint8), *points, 255, thickness, cv2.LINE_AA)
    return image[:, image.max(axis=0) > 60] / 255


def render_rows(rows, size=(700, 500), side=70, spacing=10, slope=0.0, origin=(40, 60), pitch=None, variant=None):
    """Return `rows` of text as ink on a page of `size`. With a `pitch`, the characters are centred in equal cells."""
    ink = np.zeros(size[::-1])
    for row_index, row in enumerate(rows):
        left = origin[0]
        for character in row:
            glyph = render_character(character, side, variant)
            x = left + (pitch - glyph.shape[1]) // 2 if pitch else left
            region = ink[round(origin[1] + 1.5 * side * row_index + slope * left) :, x:][:side, : glyph.shape[1]]
            np.maximum(region, glyph, out=region)
            left += pitch or glyph.shape[1] + spacing
    return ink


def make_photo(ink, ink_color=(30, 30, 40), background=(235, 230, 220), shadow=0.0, vignetting=0.0, lines=None):
    """Return `ink` on a noisy background. `lines(x, y)` is a mask of what is printed beneath it."""
    y, x = np.indices(ink.shape)
    sheet = np.ones((*ink.shape, 3)) * background
    if lines is not None:
        sheet[lines(x, y)] *= LINE_COLOR
    illumination = 1 - shadow / (1 + np.exp((x - y / 2 - ink.shape[1] / 3) / 25))
    illumination *= 1 - 2 * vignetting * ((x / ink.shape[1] - 0.5) ** 2 + (y / len(ink) - 0.5) ** 2)
    pixels = (sheet + (ink_color - sheet) * ink[..., None]) * illumination[..., None]
    noise = np.random.default_rng(0).normal(0, 2.5, (*ink.shape, 1))
    return Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8))


def make_digit_photo(digit, variant=None, **options):
    """Return a photo of one large digit. `options` are those of `make_photo`."""
    return make_photo(render_rows([str(digit)], (320, 300), side=190, origin=(80, 50), variant=variant), **options)
