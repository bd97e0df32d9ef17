"""The results file keeps what was measured."""

from benchmarks.__main__ import SEEDED_ROWS, measure_rows
from benchmarks.results import read_results, store_row


def test_new_row_leaves_the_others_and_records_the_machine(tmp_path):
    store_row("classic-cnn", {"seconds": 180.123456789}, path := tmp_path / "results.json")
    store_row("cnn-quick", {"seconds": 40}, path)
    results = read_results(path)
    assert {name: row["seconds"] for name, row in results["rows"].items()} == {
        "classic-cnn": 180.12346,
        "cnn-quick": 40,
    }
    assert results["hardware"]["cores"] >= 1 and "keras" in results["versions"]


def test_rows_are_interleaved_and_keep_every_seed(monkeypatch):
    for name, seed_count in (("peer", 2), ("preset", 3)):
        monkeypatch.setitem(SEEDED_ROWS, name, (lambda name, seed, directory: {"seconds": 10 + seed}, seed_count))
    updates = [(name, list(row["runs"])) for name, row in measure_rows(["peer", "preset"], None, None)]
    assert [name for name, _ in updates] == ["peer", "preset", "peer", "preset", "preset"]
    assert dict(updates)["peer"] == [{"seed": 0, "seconds": 10}, {"seed": 1, "seconds": 11}]
