"""A mock Kaggle server on loopback, which the real client reaches as its proxy."""

import io
import json
import os
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "KGAT_not-a-real-token"
NO_RESPONSE = (None, None)


class RequestHandler(BaseHTTPRequestHandler):
    def handle_request(self):
        endpoint = self.path.split("?")[0].rpartition("/")[2]
        self.server.requests[endpoint] = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, content = self.server.responses[endpoint]
        if status is None:
            self.server.stopped.wait()
            return
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/zip" if isinstance(content, bytes) else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Location", f"{self.server.url}/archive.zip")
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = handle_request

    def log_message(self, *_):
        pass


def create_zip(directory):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for path in directory.iterdir():
            archive.write(path, path.name)
    return buffer.getvalue()


@contextmanager
def start_mock_server(data_directory, home_directory):
    """Yield the server. A test may change its `responses`, read its `requests`, and run under its `environment`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), RequestHandler) as server:
        server.url, server.requests, server.stopped = f"http://127.0.0.1:{server.server_port}", {}, threading.Event()
        server.responses = {
            "IntrospectToken": (200, {"active": True, "username": "someone"}),
            "DownloadDataFiles": (302, {}),
            "archive.zip": (200, create_zip(data_directory)),
            "SaveKernel": (200, {"url": f"{server.url}/code/someone"}),
            "StartSubmissionUpload": (200, {"token": "blob", "createUrl": f"{server.url}/upload"}),
            "upload": (200, {}),
            "CreateSubmission": (200, {"message": "Successfully submitted"}),
        }
        inherited = {
            key: value for key, value in os.environ.items() if "PROXY" not in key.upper() and "KAGGLE" not in key
        }
        server.environment = {
            **inherited,
            **dict.fromkeys(["HOME", "USERPROFILE", "KAGGLE_CONFIG_DIR"], str(home_directory)),
            **dict.fromkeys(["http_proxy", "https_proxy"], server.url),
            "KAGGLE_API_ENVIRONMENT": "LOCALHOST",
            "KAGGLE_API_TOKEN": TOKEN,
        }
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.stopped.set()
            server.shutdown()
