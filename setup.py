"""Hands the requirements and scripts of settings.ini to setuptools, and ships the notebooks inside the package."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import find_packages, setup


def split_lines(value: str) -> list[str]:
    return [line for line in value.splitlines() if line and not line.startswith("#")]


config = ConfigParser(default_section="")  # so that [extras] inherits nothing from [DEFAULT]
config.read("settings.ini", encoding="utf-8")
settings = config["DEFAULT"]

setup(
    author=settings["author"],
    keywords=settings["keywords"].split(),
    install_requires=split_lines(Path("requirements-inference.txt").read_text("utf-8") + settings["requirements"]),
    extras_require={extra: split_lines(value) for extra, value in config["extras"].items()},
    entry_points={"console_scripts": split_lines(settings["console_scripts"])},
    packages=[*find_packages(include=["mnist_nb*"]), "mnist_nb.nbs"],
    package_dir={"mnist_nb": "mnist_nb", "mnist_nb.nbs": "nbs"},
    package_data={"mnist_nb": ["py.typed", "assets/**/*"], "mnist_nb.nbs": ["0*.ipynb", "api/**/*.ipynb"]},
    include_package_data=False,
)
