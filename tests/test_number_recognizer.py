"""Decoding, fusion, and the bundled recognizer on generated lines."""

import sys
from collections import Counter
from dataclasses import replace
from itertools import groupby, product

import cv2
import numpy as np
import pytest

from mnist_nb.errors import InputError
from mnist_nb.files import get_asset_path
from mnist_nb.handwriting import decoding
from mnist_nb.handwriting.glyph_library import GlyphLibrary
from mnist_nb.handwriting.number_recognizer import load_number_recognizer
from mnist_nb.handwriting.number_synthesis import synthesize_line
from mnist_nb.handwriting.pretrained_recognizer import load_pretrained_recognizer
from tests.lines import render_line
from tests.support import run_command


def recognize_line(crop, constraint=None):
    return load_number_recognizer().recognize([crop], [constraint])[0]


@pytest.mark.parametrize("seed", range(5))
def test_beam_search_and_forward_algorithm_match_path_enumeration(seed):
    characters, values = "_17", np.random.default_rng(seed).dirichlet([3, 3, 3], 5)
    frames = np.zeros((5, decoding.OUTPUT_COUNT))
    frames[:, [decoding.BLANK_INDEX, *decoding.encode_text("17")]] = values
    expected = Counter()
    for path in product(range(3), repeat=5):
        expected["".join(characters[index] for index, _ in groupby(path)).replace("_", "")] += values[
            range(5), path
        ].prod()
    likelihoods = np.exp(decoding.compute_log_likelihoods(frames, list(expected)))
    assert likelihoods == pytest.approx(list(expected.values()), rel=1e-4)
    best, probability = next(iter(decoding.search_beam(frames, 100).items()))
    assert (best, pytest.approx(probability, rel=0.02)) == expected.most_common(1)[0]
    for text in [*expected, "1111111"]:
        centers = decoding.align_text(frames, text)
        assert len(centers) == len(text) and centers == sorted(centers)


def test_run_of_unknown_characters_counts_as_one():
    frames = np.eye(decoding.OUTPUT_COUNT)[[decoding.CLASS_INDICES.get(character, 0) for character in "?_?_?5"]]
    assert decoding.search_beam(frames) == {"?5": 1}
    assert decoding.compute_log_likelihoods(frames, ["?5"]) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("text", ["24.6", "3,75", "-42", "+17", "3/4", "14/03/2024", "12:45", "(408)", "007", "5"])
def test_punctuation_is_recognized(text):
    assert recognize_line(render_line(text)).text == text


@pytest.mark.parametrize(("size", "margin"), [(14, 3), (32, 0), (32, 40), (400, 60)])
def test_crop_size_and_margin_do_not_change_text(size, margin):
    assert recognize_line(render_line("205.8", size, margin)).text == "205.8"


def test_characters_have_positions_and_confidences():
    prediction = recognize_line(render_line("52.3     819"))
    assert [number.text for number in prediction.split_at_gaps()] == ["52.3", "819"]
    assert np.prod([item.confidence for item in prediction.characters]) == pytest.approx(prediction.confidence)
    assert [item.character for item in prediction.characters] == list(prediction.text)
    first, last = prediction.characters[0], prediction.characters[-1]
    assert (first.left, first.right) == pytest.approx((12, 28), abs=5)
    assert last.right == pytest.approx(render_line("52.3     819").shape[1] - 12, abs=5)


def test_long_line_is_recognized_whole():
    text = "".join(map(str, np.random.default_rng(0).integers(10, size=300)))
    assert recognize_line(render_line(text)).text == text


@pytest.mark.parametrize("word", ["Total", "school", "Shopping list", "NAME", "kg"])
def test_word_is_not_a_number(word):
    prediction = recognize_line(render_line(word))
    assert prediction.status == "no-digit" and "?" in prediction.text


def test_number_with_other_ink_is_not_ok():
    prediction = recognize_line(render_line("25%"))
    assert (prediction.text, prediction.status) == ("25?", "unsure")


def test_blank_and_textured_crops_have_no_digits():
    noise = np.random.default_rng(0).integers(256, size=(48, 200), dtype=np.uint8)
    stripes = np.tile(np.array([60, 60, 230, 230, 230], np.uint8), (48, 40))
    blanks = [np.full(shape, 255, np.uint8) for shape in [(48, 200), (1, 1), (0, 5), (300, 2), (2, 300)]]
    crops = [noise, cv2.GaussianBlur(noise, (0, 0), 2), stripes, *blanks]
    assert {prediction.status for prediction in load_number_recognizer().recognize(crops)} == {"no-digit"}


def test_forced_or_violated_constraint_is_never_ok():
    crop = render_line("2586")
    assert recognize_line(crop, str.isdigit).status == "ok"
    violated = recognize_line(crop, lambda text: len(text) == 9)
    assert (violated.text, violated.status) == ("2586", "unsure")
    forced = recognize_line(render_line("25     86"), str.isdigit)
    assert (forced.text, forced.status) == ("2586", "unsure")


def test_synthetic_handwriting_accuracy(mnist):
    library, rng = GlyphLibrary([mnist.test]), np.random.default_rng(0)
    texts = [str(value) for value in rng.integers(100, 99_999, 100)]
    crops = [synthesize_line(library, rng, text)[0] for text in texts]
    predictions = replace(load_number_recognizer(), use_pretrained=False).recognize(crops)
    is_right = np.array([one.text.replace(" ", "") == text for one, text in zip(predictions, texts, strict=True)])
    is_ok = np.array([prediction.status == "ok" for prediction in predictions])
    assert is_right.mean() > 0.6 and is_right[is_ok].mean() > is_right[~is_ok].mean()


def test_result_does_not_depend_on_batch_or_threads(monkeypatch):
    crops = [render_line(text) for text in ("1", "Total", "123456.78")]
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert load_number_recognizer().recognize(crops) == [recognize_line(crop) for crop in crops]


def test_pretrained_recognizer_keeps_words_unknown():
    text, _ = decoding.decode_greedy(load_pretrained_recognizer().predict_line(render_line("ZOO")).frames)
    assert decoding.extract_digits(text) == ""


@pytest.mark.parametrize(("text", "expected"), [("-24.6", "-24.6"), ("14/03/2024", "14/03/2024"), ("Total", "?")])
def test_adapter_reads_the_pretrained_features(text, expected):
    """This fails if an upgrade of `rapidocr` changes the tensors that the adapter was trained on."""
    _, frames = load_number_recognizer().predict_pretrained(render_line(text))
    assert next(iter(decoding.search_beam(frames))) == expected


def test_invalid_arguments_raise_input_error(tmp_path):
    with pytest.raises(InputError, match="2-dimensional uint8"):
        recognize_line(np.zeros((8, 8, 3), np.uint8))
    with pytest.raises(InputError, match="one for each of the 1 crops"):
        load_number_recognizer().recognize([render_line("1")], [])
    for directory in (tmp_path, get_asset_path("model")):
        with pytest.raises(InputError, match="not a number model"):
            load_number_recognizer(directory)


def test_inference_imports_no_training_library():
    code = """
import sys, numpy
from mnist_nb.handwriting.number_evaluation import load_number_recognizer
from mnist_nb.handwriting.pretrained_recognizer import load_pretrained_recognizer
crop = numpy.eye(40, dtype="uint8") * 200
load_number_recognizer().recognize([crop]), load_pretrained_recognizer().predict_line(crop)
print(sorted({"keras", "tensorflow", "pandas", "sklearn", "requests", "rapidocr.main"} & set(sys.modules)))
"""
    assert run_command("-c", code, program=sys.executable).stdout == "[]\n"


def test_bundled_model_is_under_ten_megabytes():
    assert sum(path.stat().st_size for path in get_asset_path("number-model").iterdir()) < 10_000_000
