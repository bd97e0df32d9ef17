"""Writers of the file formats that the reader's tests use."""

import io
import struct

import numpy as np
import pandas as pd
from PIL import Image

PIXEL_NAMES = [f"pixel{index}" for index in range(784)]
HEADER = ["label", *PIXEL_NAMES]


def make_table(digits):
    """Labels and pixels, in the competition's column order."""
    return np.column_stack([digits.labels, digits.images.reshape(-1, 784)])


def make_frame(table):
    return pd.DataFrame(table, columns=HEADER)


def format_csv(rows, header=None, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in [*([header] if header else []), *rows])


def encode_idx(array, type_code=0x08, dtype="u1"):
    return struct.pack(f">HBB{array.ndim}I", 0, type_code, array.ndim, *array.shape) + array.astype(dtype).tobytes()


def encode_png(image):
    Image.fromarray(image).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def map_pixels(table, function):
    return np.column_stack([table[:, 0], function(table[:, 1:])])


def assert_digits_equal(actual, expected):
    assert actual.images.dtype == np.uint8
    np.testing.assert_array_equal(actual.images, expected.images)
    np.testing.assert_array_equal(actual.labels, expected.labels)


CSV_STYLES = {
    "competition": lambda t: format_csv(t, HEADER),
    "1x1": lambda t: format_csv(t, ["label", *(f"{y}x{x}" for y in range(1, 29) for x in range(1, 29))]),
    "openml": lambda t: format_csv(np.roll(t, -1, axis=1), [*(f'"pixel{n}"' for n in range(1, 785)), '"class"']),
    "no header": format_csv,
    "no header, label last": lambda t: format_csv(np.roll(t, -1, axis=1)),
    "no header, label last, inverted 0 to 1": lambda t: format_csv(
        np.roll(map_pixels(t, lambda p: 1 - p / 255), -1, 1)
    ),
    "pandas index": lambda t: make_frame(t).to_csv(),
    "pandas index, no header": lambda t: make_frame(t).to_csv(header=False),
    "pandas column numbers": lambda t: pd.DataFrame(t).to_csv(),
    "pandas column numbers and a label": lambda t: pd.DataFrame(t[:, 1:]).assign(label=t[:, 0]).to_csv(index=False),
    "text ids": lambda t: make_frame(t).rename("form {}".format).to_csv(index_label="id"),
    "remarks": lambda t: make_frame(t).assign(Remarks="checked, twice").to_csv(index=False),
    "trailing separators": lambda t: format_csv(t).replace("\n", ",\n"),
    "sorted columns": lambda t: make_frame(t).sort_index(axis=1).to_csv(index=False),
    "windows": lambda t: "\ufeff" + format_csv(t, HEADER).replace("\n", "\r\n"),
    "semicolons": lambda t: make_frame(t).astype(float).to_csv(index=False, sep=";", decimal=","),
    "tabs": lambda t: format_csv(t, HEADER, "\t"),
    "capitals and spaces": lambda t: format_csv(t, [name.upper() for name in HEADER], " , "),
    "decimals": lambda t: format_csv(t.astype(float), HEADER),
    "title and blank rows": lambda t: "Forms, May\n\n" + format_csv(t, HEADER).replace("\n", "\n" + "," * 784 + "\n"),
    "0 to 1": lambda t: format_csv(map_pixels(t, lambda p: p / 255), HEADER),
    "inverted": lambda t: format_csv(map_pixels(t, lambda p: 255 - p), HEADER),
    "standardized": lambda t: format_csv(map_pixels(t, lambda p: ((p / 255 - 0.1307) / 0.3081).round(4))),
}
