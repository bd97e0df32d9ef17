"""List each model's hyperparameters in its chapter's `parameters` cell, from their one declaration: `make export`."""

import re

import nbformat

from mnist_nb.runs.registry import MODELS, find_chapters, get_factory

HEADING = "# Hyperparameters. None is the preset's value."


def update_source(source: str, comments: dict[str, str]) -> str:
    """`source` with one line for each hyperparameter after `HEADING`. Values that someone has set are kept."""
    head, _, tail = source.partition(HEADING)
    values = dict(re.findall(r"^(\w+) = (.*?)(?:  # .*)?$", tail, re.MULTILINE))
    lines = [f"{name} = {values.get(name, 'None')}  # {comment}" for name, comment in comments.items()]
    return "\n".join([head + HEADING, *lines, *(f"{name} = {values[name]}" for name in values if name not in comments)])


def update_chapters(should_write: bool = True) -> list[str]:
    """The chapters whose cell was out of date."""
    stale = []
    for name in MODELS:
        notebook = nbformat.read(path := find_chapters()[name], as_version=4)
        for cell in notebook.cells:
            if HEADING in cell.source and hasattr(factory := get_factory(name), "describe_params"):
                previous, cell.source = cell.source, update_source(cell.source, factory.describe_params())
                stale += [name] if cell.source != previous else []
        if should_write and name in stale:
            nbformat.write(notebook, path)
    return stale


if __name__ == "__main__":
    update_chapters()
