"""Generated crops of single lines, and labelled sets of them."""

import csv

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mnist_nb.handwriting.digit_synthesis import get_font_path


def render_line(text, size=32, margin=10):
    font = ImageFont.truetype(get_font_path("DejaVuSans"), size)
    image = Image.new("L", (round(font.getlength(text)) + 2 * margin, size + 2 * margin), 240)
    ImageDraw.Draw(image).text((margin, image.height // 2), text, 30, font, "lm")
    return np.asarray(image)


def write_labelled_set(directory, crops, texts):
    directory.mkdir(parents=True, exist_ok=True)
    names = [f"{index}.png" for index in range(len(crops))]
    for name, crop in zip(names, crops, strict=True):
        Image.fromarray(crop).save(directory / name)
    with (directory / "labels.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("file", "text"), *zip(names, texts, strict=True)])
    return directory
