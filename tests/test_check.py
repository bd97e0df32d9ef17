"""`mnist-nb check` finds what Kaggle would reject."""

import numpy as np
import pytest

from tests.formats import PIXEL_NAMES, format_csv, make_table, write_file

HEADER = ["ImageId", "Label"]
ROWS = [(image_id, image_id % 10) for image_id in range(1, 28_001)]

INVALID_SUBMISSIONS = {
    "must be exactly 'ImageId,Label'": (ROWS, ["id", "label"]),
    "The header is '1,1'": (ROWS, None),
    "extra column": ([(0, *row) for row in ROWS], ["", *HEADER]),
    "Missing ids: 5001": (ROWS[:5000], HEADER),
    "Repeated ids: 2": ([ROWS[1], *ROWS[1:]], HEADER),
    "start at 0": ([(image_id - 1, label) for image_id, label in ROWS], HEADER),
    "'10' in row 2": ([(1, 10), *ROWS[1:]], HEADER),
    "'7.0' in row 2": ([(1, 7.0), *ROWS[1:]], HEADER),
    "empty cells only: row 28002": ([*ROWS, ("", "")], HEADER),
    "quote: row 2": ([(1, '"7'), *ROWS[1:]], HEADER),
    "Unknown ids: '\\uff11'": ([("\uff11", 7), *ROWS[1:]], HEADER),
    "'\\uff17' in row 2": ([(1, "\uff17"), *ROWS[1:]], HEADER),
}


@pytest.mark.parametrize("cause", INVALID_SUBMISSIONS)
def test_invalid_submission_is_rejected_with_its_cause(cause, cli, tmp_path):
    path = write_file(tmp_path / "submission.csv", format_csv(*INVALID_SUBMISSIONS[cause]))
    assert cause in cli("check", path, status=1).err


def test_quotes_crlf_and_a_blank_line_are_accepted(cli, tmp_path):
    text = format_csv([(f'"{image_id}"', label) for image_id, label in ROWS[::-1]], HEADER) + "\n"
    assert "28,000 rows" in cli("check", write_file(tmp_path / "a.csv", text.replace("\n", "\r\n"))).out


def test_row_count_comes_from_the_data(cli, competition, tmp_path):
    path = write_file(tmp_path / "submission.csv", format_csv(ROWS, HEADER))
    assert "there must be 500" in cli("check", path, "--data", competition, status=1).err


def test_ids_and_header_come_from_the_data(cli, digits, tmp_path):
    table = np.column_stack([range(40), make_table(digits)[:, 1:]])
    data = write_file(tmp_path / "data/test.csv", format_csv(table, ["id", *PIXEL_NAMES])).parent
    sample = write_file(data / "sample_submission.csv", format_csv([(n, 0) for n in range(40)], ["id", "label"]))
    assert "40 rows" in cli("check", sample, "--data", data).out
    error = cli("check", write_file(tmp_path / "a.csv", format_csv(ROWS[:40], HEADER)), "--data", data, status=1).err
    assert "must be exactly 'id,label'" in error and "must start at 0" in error
