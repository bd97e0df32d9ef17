"""`predict` and `evaluate`: their options, their outputs and their messages."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mnist_nb.files import get_asset_path
from mnist_nb.predict import evaluate, load_model, predict
from tests.formats import PIXEL_NAMES, encode_png, format_csv, make_table, write_file
from tests.support import MNIST_NB, ROOT

SAVED_RUN = ROOT / "tests/saved/9410f35/run"
MLP, CNN = SAVED_RUN / "models/mlp", SAVED_RUN / "models/cnn"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux devices and file names")


@pytest.fixture
def table_path(digits, tmp_path):
    return write_file(tmp_path / "data/test.csv", format_csv(make_table(digits)))


def run_shell(script, *arguments):
    """Run `script` with the command as $0, and return the completed process."""
    return subprocess.run(["sh", "-c", script, MNIST_NB, *arguments], capture_output=True, text=True, check=False)


@pytest.mark.parametrize("name", ["test.csv", "train.csv", "test_labels.csv", "sample_submission.csv", "all.zip"])
def test_out_never_replaces_a_file_of_the_source(name, digits, cli, table_path):
    directory = table_path.parent
    shutil.make_archive(directory.parent / "all", "zip", directory)
    shutil.move(directory.parent / "all.zip", directory)
    shutil.copy(table_path, directory / "train.csv")
    write_file(directory / "test_labels.csv", format_csv(digits.labels[:, None]))
    write_file(directory / "sample_submission.csv", "id,label\n1,0\n")
    before = (directory / name).read_bytes()
    assert "belongs to the input" in cli("predict", directory, "--out", directory / name, status=1).err
    assert (directory / name).read_bytes() == before


@linux_only
@pytest.mark.parametrize("make_link", [os.symlink, os.link])
def test_out_never_replaces_an_input_through_a_link(make_link, cli, table_path, tmp_path):
    make_link(table_path, link := tmp_path / "link.csv")
    for source, out in [(table_path.parent, link), (table_path, link), (link, table_path)]:
        assert "belongs to the input" in cli("predict", source, "--out", out, status=1).err


@pytest.mark.parametrize("name", ["run.json", "submission.csv", "models/cnn/network.onnx", "models/mlp/model.json"])
def test_out_never_replaces_a_file_of_the_model(name, cli, table_path, tmp_path):
    run = shutil.copytree(SAVED_RUN, tmp_path / "run")
    assert "belongs to the input" in cli("predict", table_path, "--model", run, "--out", run / name, status=1).err


def test_out_replaces_an_earlier_result_in_the_input_directory(cli, table_path):
    for _ in range(2):
        cli("predict", table_path.parent, "--format", "csv", "--out", out := table_path.with_name("results.csv"))
    assert len(out.read_text().splitlines()) == 41


@linux_only
def test_out_writes_into_a_fifo(cli, table_path, tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    with ThreadPoolExecutor() as pool:
        content = pool.submit(fifo.read_text)
        cli("predict", table_path, "--out", fifo)
    assert fifo.is_fifo() and len(content.result().splitlines()) == 41


@linux_only
def test_out_appends_to_redirected_standard_output(table_path, tmp_path):
    log = write_file(tmp_path / "log.txt", "earlier\n")
    assert run_shell('"$0" predict "$1" --out /dev/stdout >> "$2"', table_path, log).returncode == 0
    assert log.read_text().startswith("earlier\ndigit")


def test_seen_replaces_only_its_own_images(digits, cli, tmp_path):
    image = write_file(tmp_path / "a.png", encode_png(digits.images[0]))
    users_file = write_file(tmp_path / "seen/a.png.seen.png", content := encode_png(digits.images[1]))
    for _ in range(2):
        cli("predict", image, "--seen", users_file.parent)
    assert users_file.read_bytes() == content
    assert sorted(path.name for path in users_file.parent.iterdir()) == ["a.png-2.seen.png", "a.png.seen.png"]

    own_file = users_file.with_name("a.png-2.seen.png")
    before = own_file.read_bytes()
    cli("predict", write_file(image, encode_png(digits.images[2])), own_file, "--seen", own_file.parent)
    assert own_file.read_bytes() == before


def test_repeated_models_are_averaged(digits, cli, table_path):
    expected = np.mean([load_model(model).predict_proba(digits.images) for model in (MLP, CNN)], axis=0)
    output = cli("predict", table_path, "--model", MLP, "--model", CNN, "--probabilities", "--format", "json").out
    np.testing.assert_allclose([row["probabilities"] for row in json.loads(output)], expected, atol=1e-5)
    metrics = json.loads(cli("evaluate", table_path, "--model", MLP, "--model", CNN, "--format", "json").out)
    assert metrics["errors"] == (expected.argmax(axis=1) != digits.labels).sum()


def test_averaged_models_share_their_fingerprints(mnist):
    table = make_table(mnist.train[-20:])
    assert evaluate(table, model=MLP)["left_out"] == 0
    with pytest.raises(ValueError, match="trained on all 20"):
        evaluate(table, model=[MLP, get_asset_path("model")])


@pytest.mark.parametrize("format", ["table", "csv", "submission"])
def test_probabilities_are_printed_in_every_format(format, digits, cli, table_path):
    output = cli("predict", table_path, "--model", CNN, "--probabilities", "--format", format).out
    header, *rows = (
        [line.split() for line in output.splitlines()] if format == "table" else csv.reader(io.StringIO(output))
    )
    probabilities = [[float(row[header.index(f"p{digit}")]) for digit in range(10)] for row in rows]
    np.testing.assert_allclose(probabilities, load_model(CNN).predict_proba(digits.images), atol=1e-3)


def test_submission_keeps_shuffled_ids_and_the_sample_header(digits, cli, tmp_path):
    ids = np.random.default_rng(0).permutation(40)
    table = np.column_stack([ids, make_table(digits)[:, 1:]])
    path = write_file(tmp_path / "test.csv", format_csv(table, ["id", *PIXEL_NAMES]))
    write_file(tmp_path / "sample_submission.csv", format_csv([(n, 0) for n in range(40)], ["id", "label"]))
    expected = format_csv(zip(ids, load_model(CNN).predict(digits.images), strict=True), ["id", "label"])
    assert cli("predict", path, "--model", CNN, "--format", "submission").out == expected


def test_train_bundled_directory_predicts_as_the_bundled_model(digits, tmp_path):
    noise = np.random.default_rng(0).integers(0, 2, (20, 28, 28), np.uint8) * 255
    np.save(path := tmp_path / "a.npy", np.concatenate([digits.images, noise * np.pad(np.ones((20, 20), np.uint8), 4)]))
    predictions = [prediction[1:4] for prediction in predict(path, model=get_asset_path("model"))]
    assert predictions == [prediction[1:4] for prediction in predict(path)]
    assert {digit for digit, _, _ in predictions} <= set(range(10))


@pytest.mark.parametrize("as_files", [False, True], ids=["table", "images"])
def test_evaluate_counts_as_sure_what_predict_calls_ok(as_files, mnist, tmp_path):
    digits = mnist.test[:60]
    images = np.maximum(digits.images, np.roll(digits.images, 1, axis=0) * (np.arange(60) % 2)[:, None, None])
    if as_files:
        for index, (image, label) in enumerate(zip(images.astype(np.uint8), digits.labels, strict=True)):
            write_file(tmp_path / f"{label}/{index}.png", encode_png(image))
    else:
        np.savez(tmp_path / "a.npz", x_test=images, y_test=digits.labels)
    ok_count = sum(prediction.status == "ok" for prediction in predict(tmp_path))
    assert 25 < ok_count == evaluate(tmp_path)["sure"] < 55


def test_evaluate_holds_one_block(mnist, tmp_path):
    np.save(path := tmp_path / "a.npy", np.tile(make_table(mnist.test[:1000]).astype(np.uint8), (30, 1)))
    tracemalloc.start()
    image_count = evaluate(path, model=MLP)["images"]
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert image_count == 30_000 and peak_bytes < path.stat().st_size * 0.75


@linux_only
def test_non_utf8_path_is_read_and_escaped(digits, cli, tmp_path):
    path = write_file(tmp_path / os.fsdecode(b"caf\xe9") / os.fsdecode(b"\xff.png"), encode_png(digits.images[0]))
    for format in ("table", "csv", "json"):
        assert "caf\\udce9" in cli("predict", path, "--format", format, "--seen", path.parent / "seen").out
    assert "caf\\udce9" in cli("evaluate", path.with_name("missing.csv"), status=1).err


@pytest.mark.parametrize("command", ["predict", "evaluate", "check"])
def test_control_characters_in_messages_are_escaped(command, cli):
    assert cli(command, "a\x1b[2J\nb", status=1).err == "mnist-nb: a\\x1b[2J\\nb: no such file or directory.\n"


def test_control_characters_in_usage_errors_are_escaped(cli, capsys):
    with pytest.raises(SystemExit):
        cli("evaluate", "mnist", "\x1b[2J")
    assert "unrecognized arguments: \\x1b[2J" in capsys.readouterr().err


@linux_only
@pytest.mark.parametrize(
    ("redirection", "status", "error"),
    [
        (">&-", 1, "mnist-nb: Standard output is closed, so the result cannot be written.\n"),
        ('--out "$1.json" >&-', 0, ""),
        ("> /dev/full", 1, "mnist-nb: standard output: No space left on device.\n"),
        ("--out /dev/full", 1, "mnist-nb: /dev/full: No space left on device.\n"),
        ("| true", 0, ""),
    ],
)
def test_unwritable_output_is_reported_without_a_traceback(redirection, status, error, table_path):
    result = run_shell(f'"$0" predict "$1" {redirection}', table_path)
    assert (result.returncode, result.stderr) == (status, error)


def test_help_imports_no_numeric_library():
    code = "import sys; from mnist_nb.cli.main import build_parser; build_parser(); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
