"""The results file as the tables and the plot of the manual. No page holds a figure of its own."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import PercentFormatter, ScalarFormatter

from benchmarks.results import read_results
from mnist_nb.plots import BLUE, GRAY, GREEN, use_style

PEER_TITLES = {
    "classic-cnn": "Classic CNN", "keras-example": "Keras example", "one-cycle": "One-cycle",
    "classic-mlp": "Classic MLP", "stock-svc": "Stock SVC",
}  # fmt: skip
PRESET_TITLES = {
    "svm-quick": "SVM quick", "mlp-quick": "MLP quick", "mlp-thorough": "MLP thorough",
    "cnn-sprint": "CNN sprint", "cnn-quick": "CNN quick", "cnn-thorough": "CNN thorough",
    "run-quick": "run, quick", "run-thorough": "run, thorough", "run-best": "run, best",
}  # fmt: skip
LABEL_OFFSETS = {  # in points, for the labels that would overlap at the default offset
    **dict.fromkeys(["keras-example", "stock-svc", "run-best", "run-thorough", "classic-mlp"], (-6, -3)),
    "mlp-quick": (-2, -13),
}


def select_measured(titles: Mapping[str, str]) -> dict[str, str]:
    """Those of `titles` whose row is in the file."""
    return {row: title for row, title in titles.items() if row in read_results()["rows"]}


def get_values(row: str, metric: str) -> list[float]:
    return [run[metric] for run in read_results()["rows"][row]["runs"] if metric in run]


def get_mean(row: str, metric: str = "seconds") -> float:
    """A row's mean over its seeds."""
    return float(np.mean(get_values(row, metric)))


def get_seconds(row: str) -> float:
    """The time that counts. An SVM's includes prediction, which is much of its work."""
    return get_mean(row) + (get_mean(row, "predict_seconds") if row in ("svm-quick", "stock-svc") else 0)


def format_markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table with its first column aligned left, and the others right."""
    lines = [header, [":--", *["--:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def format_headline() -> str:
    """The README's table."""
    titles = {
        "classic-cnn": "The tutorials' CNN, for comparison",
        "cnn-sprint": "`DigitCNN`, preset `sprint`",
        "cnn-quick": "`DigitCNN`, preset `quick`",
        "run-quick": "`mnist-nb run`, start to report",
        "run-thorough": "`mnist-nb run --preset thorough`",
        "run-best": "`mnist-nb run --preset best`",
        "run-quick-mnist": "`make run`: MNIST's own 60,000 and 10,000",
    }
    rows = [
        [title, f"{get_mean(row, 'accuracy'):.2%}", f"{get_mean(row):,.0f} s", len(get_values(row, "seconds"))]
        for row, title in select_measured(titles).items()
    ]
    machine = read_results()["hardware"]
    table = format_markdown_table(["Trained on 42,000 digits, tested on 28,000", "Accuracy", "Time", "Seeds"], rows)
    return f"{table}\n\nMeans over the seeds, in float32, on {machine['cores']} {machine['processor']} cores with AVX2."


def format_spread(values: Sequence[float], spec: str) -> str:
    return f"{min(values):{spec}} to {max(values):{spec}}" if len(values) > 1 else ""


def format_fit_table(titles: Mapping[str, str]) -> str:
    """Accuracy, time and memory, with their ranges over the seeds. T is the classic CNN's fit time."""
    rows = []
    for row, title in select_measured(titles).items():
        scores, seconds = get_values(row, "accuracy"), get_seconds(row)
        accuracies = f"{np.mean(scores):.2%}", format_spread(scores, ".2%")
        times = f"{seconds:,.1f}", format_spread(get_values(row, "seconds"), ",.0f")
        costs = f"{seconds / get_mean('classic-cnn'):.3f}", f"{get_mean(row, 'megabytes'):,.0f}"
        rows.append([title, len(scores), *accuracies, *times, *costs])
    return format_markdown_table(["", "Seeds", "Accuracy", "Range", "Seconds", "Range", "T", "Peak MB"], rows)


def plot_accuracy_against_time() -> Any:
    """Every peer and preset. Both axes are logarithmic, so halving the errors is always the same step up."""
    use_style()
    figure, axes = plt.subplots(figsize=(8, 3.7), layout="constrained")
    for row, title in select_measured(PEER_TITLES | PRESET_TITLES).items():
        kind, color = (
            ("peer", GRAY) if row in PEER_TITLES else ("whole run", GREEN) if "run" in row else ("one model", BLUE)
        )
        point, offset = (get_seconds(row), get_mean(row, "accuracy")), LABEL_OFFSETS.get(row, (6, -3))
        axes.plot(*point, "o", color=color, label=None if kind in axes.get_legend_handles_labels()[1] else kind)
        axes.annotate(title, point, offset, textcoords="offset points", ha="left" if offset[0] > 0 else "right", size=9)
    axes.set(xscale="log", yscale="logit", xlabel="seconds on two cores", title="Accuracy on 28,000 unseen digits")
    axes.set_yticks([0.98, 0.99, 0.995, 0.997, 0.998])
    axes.set_xticks([tick for tick in (10, 30, 100, 300, 1000) if tick < axes.get_xlim()[1]])
    axes.minorticks_off()
    axes.xaxis.set_major_formatter(ScalarFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=1))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=3, handletextpad=0)
    return figure
