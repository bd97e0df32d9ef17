"""The site that `make docs` built, and the drawing pad in JupyterLab."""

import os
import socket
from urllib.parse import unquote, urldefrag

import nbformat
import pytest
from playwright.sync_api import expect

from tests.release.support import serve_directory
from tests.support import MNIST_NB, ROOT, start_command, wait_until

pytestmark = pytest.mark.release
SITE = ROOT / "_docs"
INSPECT = """() => ({
    links: [...document.querySelectorAll("a[href]")].map((link) => link.href),
    ids: [...document.querySelectorAll("[id]")].map((element) => element.id),
    images: [...document.images].map((image) => image.naturalWidth),
    overflow: document.documentElement.scrollWidth - innerWidth,
})"""


@pytest.fixture
def site():
    with serve_directory(SITE) as url:
        yield url


def test_every_page_is_whole_at_phone_width(site, page):
    errors, pages = [], {}
    page.route(lambda url: not url.startswith(site), lambda route: route.abort())
    page.on("console", lambda message: message.type == "error" and errors.append((page.url, message.text)))
    page.on("pageerror", lambda error: errors.append((page.url, error.message)))
    page.set_viewport_size({"width": 390, "height": 800})
    for name in (path.relative_to(SITE).as_posix() for path in SITE.rglob("*.html")):
        page.goto(site + name)
        pages[name] = page.evaluate(INSPECT)
    for name, state in pages.items():
        errors += [(name, "a missing image")] * state["images"].count(0) + [(name, "too wide")] * (
            state["overflow"] > 0
        )
        for path, fragment in (
            urldefrag(unquote(link[len(site) :])) for link in state["links"] if link.startswith(site)
        ):
            if not (SITE / path).exists() or (fragment and fragment not in pages[path or "index.html"]["ids"]):
                errors.append((name, f"a broken link to {path}#{fragment}"))
    assert not errors
    assert all(len(pages[f"{path.stem[3:]}.html"]["images"]) >= 3 for path in ROOT.glob("nbs/0*.ipynb"))


def test_search(site, page):
    page.goto(site)
    page.locator("#quarto-search .aa-Input").fill("McNemar")
    expect(page.locator(".aa-Panel")).to_contain_text("Evaluation")


@pytest.fixture
def lab(tmp_path):
    """JupyterLab on loopback, with a notebook that holds the pad."""
    code = "from mnist_nb.handwriting.pad import DrawingPad\nDrawingPad()"
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(
        nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)], metadata=kernel), tmp_path / "pad.ipynb"
    )
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}", "--IdentityProvider.token=test"]
    options += ["--LabApp.news_url=", "--LabApp.extension_manager=readonly", "--log-level=ERROR"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    homes = dict.fromkeys(["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR"], str(tmp_path / "home"))
    server = start_command(*options, program=MNIST_NB.with_name("jupyter-lab"), cwd=tmp_path, env=os.environ | homes)

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until(is_listening)
    yield f"http://127.0.0.1:{port}/lab/tree/pad.ipynb?token=test"
    server.terminate()
    server.communicate()


def test_pad_predicts_while_drawing(lab, page, tmp_path):
    page.goto(lab)
    expect(page.locator("#jp-main-statusbar")).to_contain_text("Idle", timeout=90_000)
    page.locator(".jp-Cell .cm-content").first.click()
    page.keyboard.press("Control+Enter")
    expect(canvas := page.locator(".digit-pad .paper")).to_be_visible(timeout=90_000)
    corner, output = canvas.bounding_box(), page.locator(".digit-pad output")
    page.mouse.move(corner["x"] + 70, corner["y"] + 60)
    page.mouse.down()
    for x, y in [(205, 55), (160, 140), (125, 235)]:
        page.mouse.move(corner["x"] + x, corner["y"] + y, steps=8)
    expect(output).to_have_text("7 (ok)", timeout=30_000)
    assert page.locator(".digit-pad meter").nth(7).evaluate("meter => meter.value") > 0.9
    page.mouse.up()
    page.locator(".digit-pad").screenshot(path=tmp_path / "pad.png")  # the manual's picture
    page.locator(".digit-pad button").click()
    expect(output).to_have_text("no-digit", timeout=30_000)
