"""`mnist-nb predict photo.jpg`, with the bundled model."""

import csv
import io
import json
import sys
from functools import partial

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageDraw, ImageOps

from mnist_nb.data import load
from mnist_nb.files import get_asset_path
from mnist_nb.handwriting.digit_classifier import load_digit_recognizer
from mnist_nb.handwriting.pad import DrawingPad
from mnist_nb.handwriting.recipe import train_bundled
from mnist_nb.predict import predict
from tests.scenes import get_digit_image, make_digit_photo, make_photo, render_rows
from tests.support import run_command

pillow_heif.register_heif_opener()


def predict_image(image, path, **options):
    image.save(path, **options)
    [prediction] = predict(path)
    return prediction.digit, prediction.status


def is_on_box(x, y):
    return (abs(x - 160) < 132) & (abs(y - 150) < 122) & ((abs(x - 160) > 128) | (abs(y - 150) > 118))


def make_thin_stroke_photo(digit, variant):
    large = cv2.resize(get_digit_image(digit, variant), (560, 560), interpolation=cv2.INTER_CUBIC)
    depth = cv2.distanceTransform((large > 100).view(np.uint8), cv2.DIST_L2, 5)
    ridges = (depth > 5) & (cv2.Laplacian(cv2.GaussianBlur(depth, (0, 0), 2), -1) < -0.15)
    return make_photo(ridges.astype(float))


def make_transparent_image(digit, variant, value):
    alpha = Image.fromarray(np.uint8(255 * render_rows([str(digit)], (200, 200), side=120, variant=variant)))
    return Image.merge("LA", [Image.new("L", alpha.size, value), alpha]).convert("RGBA")


def make_16_bit_image(digit, variant):
    return Image.fromarray(np.asarray(make_digit_photo(digit, variant).convert("L")).astype(np.uint16) * 257)


PHOTO_OPTIONS = {
    "plain": {},
    "chalk": {"ink_color": (240, 240, 240), "background": (30, 50, 40)},
    "yellow ink": {"ink_color": (240, 200, 40)},
    "pencil": {"ink_color": (170, 170, 170)},
    "shadow": {"shadow": 0.6},
    "vignetting": {"vignetting": 0.8},
    "ruled": {"lines": lambda x, y: (y + x // 40) % 70 < 2},
    "squared": {"shadow": 0.3, "lines": lambda x, y: (y % 36 < 2) | (x % 36 < 2)},
    "box": {"lines": is_on_box},
}
SCENES = {name: partial(make_digit_photo, **options) for name, options in PHOTO_OPTIONS.items()} | {
    "thin stroke": make_thin_stroke_photo,
    "corner": lambda digit, variant: make_photo(
        render_rows([str(digit)], (900, 700), 50, origin=(830, 630), variant=variant)
    ),
    "black on transparent": partial(make_transparent_image, value=0),
    "white on transparent": partial(make_transparent_image, value=255),
    "16 bits": make_16_bit_image,
}


@pytest.mark.parametrize(("variant", "scene"), list(enumerate(SCENES)), ids=SCENES)
def test_scene_accuracy_on_unselected_digits(variant, scene, tmp_path):
    """Each scene gets other digits, in the test set's order, so one error in ten is allowed."""
    predictions = [predict_image(SCENES[scene](digit, variant), tmp_path / "a.tiff")[0] for digit in range(10)]
    assert sum(prediction == digit for digit, prediction in enumerate(predictions)) >= 9, predictions


@pytest.mark.parametrize("name", ["a.JPG", "a.png", "a.webp", "a.bmp", "a.heic"])
def test_image_formats(name, tmp_path):
    assert predict_image(make_digit_photo(4), tmp_path / name) == (4, "ok")


@pytest.mark.parametrize("invert", [False, True])
def test_thumbnail_that_is_mostly_ink(invert, tmp_path):
    ImageDraw.Draw(zero := Image.new("L", (160, 160))).ellipse((5, 0, 155, 160), outline=255, width=48)
    zero = zero.resize((16, 16))
    assert predict_image(ImageOps.invert(zero) if invert else zero, tmp_path / "a.png")[0] == 0


def test_cmyk_and_exif_rotation(tmp_path):
    assert predict_image(make_digit_photo(6).convert("CMYK"), tmp_path / "a.jpg") == (6, "ok")
    exif = Image.Exif()
    exif[0x0112] = 3  # Orientation: 180 degrees
    assert predict_image(make_digit_photo(6).rotate(180), tmp_path / "b.jpg", exif=exif) == (6, "ok")


@pytest.mark.parametrize("scene", ["plain", "shadow", "vignetting", "ruled", "box"])
def test_blank_image_is_no_digit(scene, tmp_path):
    blank = make_photo(np.zeros((300, 320)), **PHOTO_OPTIONS[scene])
    assert predict_image(blank, tmp_path / "a.png") == (None, "no-digit")


def test_plus_sign_is_no_digit(tmp_path):
    draw = ImageDraw.Draw(image := Image.new("L", (200, 200), 255))
    draw.line((40, 100, 160, 100), 0, 8)
    draw.line((100, 40, 100, 160), 0, 8)
    assert predict_image(image, tmp_path / "a.png") == (None, "no-digit")


@pytest.mark.parametrize("spacing", [60, 10, -2])
def test_number_has_status_several(spacing, cli, tmp_path):
    assert predict_image(make_photo(render_rows(["47"], spacing=spacing)), tmp_path / "a.png") == (None, "several")
    assert "mnist-nb read" in cli("predict", tmp_path / "a.png").err


def test_corrupt_file_does_not_stop_other_inputs(cli, tmp_path):
    make_digit_photo(3).save(tmp_path / "a.png")
    (tmp_path / "b.png").write_bytes((tmp_path / "a.png").read_bytes()[:900])
    make_digit_photo(8).save(tmp_path / "c.png")
    result = cli("predict", tmp_path, "--format", "json", "--seen", tmp_path / "seen", status=1)
    assert [(row["digit"], row["status"]) for row in json.loads(result.out)] == [(3, "ok"), (None, "error"), (8, "ok")]
    assert "b.png: the image is corrupt" in result.err
    assert Image.open(tmp_path / "seen" / "c.png.seen.png").size == (28, 28)


def test_file_name_is_escaped_in_csv(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_digit_photo(3).save("=1+1,.png")
    [row] = csv.DictReader(io.StringIO(cli("predict", "=1+1,.png", "--format", "csv").out))
    assert row["source"] == "'=1+1,.png"


@pytest.mark.parametrize("subcommand", ["predict", "read"])
def test_inference_imports_no_training_library(subcommand, tmp_path):
    make_digit_photo(2).save(tmp_path / "a.png")
    code = "import sys; from mnist_nb.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    modules = set(run_command("-c", code, subcommand, tmp_path / "a.png", program=sys.executable).stdout.split())
    assert "onnxruntime" in modules and not {"tensorflow", "keras", "pandas", "sklearn", "scipy"} & modules


@pytest.fixture
def image_directory(mnist, tmp_path):
    for index, (image, label) in enumerate(zip(mnist.test.images[:100], mnist.test.labels, strict=False)):
        (directory := tmp_path / "digits" / str(label)).mkdir(parents=True, exist_ok=True)
        ImageOps.invert(Image.fromarray(image).resize((84, 84))).save(directory / f"{index}.png")
    return tmp_path / "digits"


def test_class_directories_are_a_labelled_source(image_directory, cli):
    assert len(load(image_directory).train) == 100
    assert json.loads(cli("evaluate", image_directory, "--format", "json").out)["accuracy"] > 0.96


def test_mnist_saved_as_png_matches_training_fingerprints(mnist, cli, tmp_path):
    for index in range(5000, 5200):
        (directory := tmp_path / str(mnist.train.labels[index])).mkdir(exist_ok=True)
        Image.fromarray(mnist.train.images[index] ^ (255 * (index % 2))).save(directory / f"{index}.png")
    assert "trained on all 200" in cli("evaluate", tmp_path, status=1).err


def test_bundled_model_size_accuracy_and_submission_guard(cli):
    assert get_asset_path("model/network.onnx").stat().st_size < 3_000_000
    assert json.loads(cli("evaluate", "mnist", "--format", "json").out)["accuracy"] > 0.99
    assert "never writes a submission" in cli("predict", "practice", "--format", "submission", status=1).err


def test_train_bundled_writes_a_loadable_classifier(image_directory, mnist, tmp_path):
    options = {"synthetic": 1000, "mnist_images": 2000, "layers": "conv16x6s2 pool dense64", "epochs": 3}
    train_bundled(tmp_path / "model", [image_directory], **options)
    predictions = load_digit_recognizer(tmp_path / "model").predict_proba(mnist.test.images).argmax(axis=1)
    assert np.mean(predictions == mnist.test.labels) > 0.8


def test_drawing_pad_classifies_the_canvas():
    make_transparent_image(7, None, 0).save(png := io.BytesIO(), "PNG")
    pad = DrawingPad()
    pad._handle_image(pad, "image", [png.getvalue()])
    assert pad.reading["digit"] == np.argmax(pad.reading["probabilities"]) == 7 and len(pad.reading["image"]) == 784
