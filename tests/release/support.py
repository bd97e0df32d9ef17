"""New environments and a static server, for the release checks."""

import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from tests.support import MNIST_NB, run_command

UV = MNIST_NB.with_name("uv")


def create_environment(directory, *requirements, python=sys.executable):
    """Returns the directory of its programs."""
    run_command("venv", "--python", python, directory, program=UV)
    programs = directory / MNIST_NB.parent.name
    options = "--no-config", "--compile-bytecode", "--python", programs / "python"  # none of the checkout's overrides
    run_command("pip", "install", *options, *requirements, program=UV)
    return programs


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def serve_directory(directory):
    """Yields its URL, on loopback."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=directory)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()
