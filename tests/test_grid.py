"""A mistake in a sweep's file is refused before anything runs."""

import pytest

from mnist_nb.sweeps.grid import read_grid

MANY = list(range(1, 200))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("chapter: cnn\ngird: {epochs: [1]}", "Did you mean 'grid'"),
        ("chapter: cnn\ngrid: {epocs: [1]}", "Did you mean 'epochs'"),
        ("chapter: cnn\ngrid: {epochs: [2, many]}", "must be an integer"),
        ("chapter: cnn\ngrid: {zoom: {low: 0.1, high: 0.2}}", "sample: 20"),
        ("chapter: cnn\nsample: 2\ngrid: {zoom: {low: 0.1, high: 2}}", "from 0 to 0.99"),
        ("chapter: cnn\nsample: 2\ngrid: {zoom: {low: 0, high: 0.2, log: true}}", "above 0"),
        ("chapter: cnn\nsample: 2\ngrid: {zoom: {min: 0.1, high: 0.2}}", "Unknown key of the range"),
        ("chapter: cnn\ngrid: {epochs: [1], epochs: [2]}", "given twice"),
        ("chapter: cnn\ngrid: {epochs: []}", "no values"),
        ("chapter: cnn\ngrid: {split_seed: [0, 1]}", "one validation set"),
        ("chapter: eda\ngrid: {seed: [0]}", "a model to rank"),
        (f"chapter: cnn\ngrid: {{epochs: {MANY}, seed: {MANY}}}", "past the limit"),
        ("chapter: cnn\ngrid: [", "line 2"),
        ("", "expected keys"),
    ],
    ids=lambda value: value[:40],
)
def test_mistake_is_refused(text, cause, cli, tmp_path):
    (tmp_path / "grid.yaml").write_text(text)
    assert cause in cli("sweep", tmp_path / "grid.yaml", "--out", tmp_path / "out", status=1).err
    assert not (tmp_path / "out").exists()


def test_ranges_are_sampled_within_their_bounds(tmp_path):
    axes = "learning_rate: {low: 1e-3, high: 0.1, log: true}, epochs: {Low: 1, High: 3}"
    (tmp_path / "grid.yaml").write_text(f"chapter: cnn\nsample: 200\ngrid: {{{axes}}}")
    trials = list(read_grid(tmp_path / "grid.yaml").trials.values())
    rates = sorted(values["learning_rate"] for values in trials)
    assert rates[0] >= 0.001 and rates[-1] <= 0.1 and 0.006 < rates[len(rates) // 2] < 0.017
    assert {values["epochs"] for values in trials} == {1, 2, 3}


def test_sample_is_seeded_and_accepts_windows_text(tmp_path):
    text = (
        f"\ufeffChapter: CNN\r\nsample: 5\r\ngrid:\r\n  learning_rate: 1e-3\r\n  epochs: {MANY}\r\n  seed: {MANY}\r\n"
    )
    (tmp_path / "grid.yaml").write_bytes(text.encode())
    trials = read_grid(tmp_path / "grid.yaml").trials
    assert trials == read_grid(tmp_path / "grid.yaml").trials
    assert [values["learning_rate"] for values in trials.values()] == [0.001] * 5
