"""What is generated matches its source, and imports point one way."""

import ast
import re
import shutil

import nbformat

from tests.support import MNIST_NB, ROOT, run_command
from tools.outputs import find_stale_notebooks
from tools.parameters import update_chapters

NOTEBOOKS = [path for directory in ("", "api/**/", "guide/") for path in ROOT.glob(f"nbs/{directory}*.ipynb")]
LAYERS = [  # a module imports only from its own layer and earlier ones
    "arrays errors files progress plots diagrams", "imaging", "data", "models",
    "eda preprocessing svm mlp cnn evaluation", "runs handwriting", "predict sweeps kaggle forms", "cli",
]  # fmt: skip


def read_modules(root):
    return {path.relative_to(root): path.read_text("utf-8") for path in root.glob("mnist_nb/**/*.py")}


def test_package_is_what_the_notebooks_export(tmp_path):
    shutil.copytree(ROOT / "nbs", tmp_path / "nbs", ignore=shutil.ignore_patterns("scratch-*", ".*"))
    (tmp_path / "mnist_nb").mkdir()
    for name in ("pyproject.toml", "mnist_nb/__init__.py"):
        shutil.copy(ROOT / name, tmp_path / name)
    run_command(program=MNIST_NB.with_name("nbdev-export"), cwd=tmp_path)
    exported, committed = read_modules(tmp_path), read_modules(ROOT)
    differing = [path for path in exported | committed if exported.get(path) != committed.get(path)]
    assert not differing, "Run `make export`, and delete any module whose notebook is gone."
    assert not update_chapters(should_write=False), "Run `make export`."


def test_imports_point_one_way():
    depths = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}
    chapter_depth, violations = depths["cnn"], []
    for path, source in read_modules(ROOT).items():
        depth = depths.get(path.with_suffix("").parts[1], chapter_depth)
        for node in ast.walk(ast.parse(source)):
            module = getattr(node, "module", None) or ""
            if module.startswith("mnist_nb.") and depths.get(module.split(".")[1], chapter_depth) > depth:
                violations.append(f"{path} imports {module}")
    assert not violations


def test_stored_outputs_match_the_code():
    assert not find_stale_notebooks(), "Run `make outputs`."


def test_readme_matches_the_index_notebook():
    def extract_words(text):
        return " ".join(re.findall(r"[A-Za-z]+|\d+", re.sub(r"\]\(.*?\)|<[^>]*>", "", text)))

    readme = (ROOT / "README.md").read_text("utf-8")
    for cell in nbformat.read(ROOT / "nbs" / "index.ipynb", as_version=4).cells[1:]:
        texts = [cell.source] if cell.cell_type == "markdown" else [out.data["text/markdown"] for out in cell.outputs]
        assert all(extract_words(text) in extract_words(readme) for text in texts), "Run `make outputs`."
    assert all((ROOT / link).exists() for link in re.findall(r"\]\((?!http)([^)#]+)", readme))


def test_no_notebook_names_a_path_of_the_machine_that_ran_it():
    absolute_path = re.compile(r"/(home|Users|root|tmp|work)/|[A-Z]:\\\\")
    assert not [
        path.name for path in NOTEBOOKS if absolute_path.search(re.sub(r'"image/png": .*', "", path.read_text("utf-8")))
    ]
