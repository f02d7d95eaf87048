"""A small library, and `geojax serve` on it as a process of its own, on loopback."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

from shapes import blob, box, write_off

MARKUP = "<img src=x onerror=alert(1)>"


def write_library(root):
    """Write 16 files of lumps and bars under `root`.

    One lump is in three files and one in two, and one bar is a scaled copy of another.
    """
    for n in range(6):
        write_off(root / "lumps" / f"lump {n}.off", blob(1, n))
        write_off(root / "bars" / f"bar {n}.off", box((10, 20 + n, 100 + 30 * n)))
    write_off(root / "bars" / f"{MARKUP}.off", box((20, 40, 200)))
    (root / "old").mkdir()
    for name, source in (("lump 0 (1)", 0), ("lump 0 (2)", 0), ("spare", 1)):
        shutil.copy(root / "lumps" / f"lump {source}.off", root / "old" / f"{name}.off")
    return root


class Server:
    """A client for a running `geojax serve` process."""

    def __init__(self, process):
        self.process, self.address = process, process.stdout.readline().strip()
        assert self.address.startswith("http://127.0.0.1:"), self.address
        self.base, self.token = self.address.split("?token=")

    def request(self, method, path, body=None, headers=None, *, signed=True):
        """Send one request, with the token if `signed`, and return the response with its `body`."""
        connection = HTTPConnection("127.0.0.1", urlsplit(self.address).port, timeout=120)
        if not (body is None or isinstance(body, bytes)):
            body, headers = (
                json.dumps(body),
                {"Content-Type": "application/json", **(headers or {})},
            )
        signature = {"Authorization": f"Bearer {self.token}"} if signed else {}
        connection.request(method, path, body, signature | (headers or {}))
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def ask(self, path, method="GET", body=None, status=200):
        """Return the JSON answer of a route once the server is not busy, and check its `status`."""
        while (response := self.request(method, f"/api/{path}", body)).status == 202:
            time.sleep(0.05)
        assert response.status == status, response.body
        return json.loads(response.body)

    def ids(self):
        """Return the id of each shape, by its name."""
        return {shape["name"]: shape["id"] for shape in self.ask("shapes")["shapes"]}

    def wait_for_index(self):
        """Wait until indexing has ended, and check that it succeeded."""
        while (job := self.ask("status")["jobs"]["index"])["state"] == "running":
            time.sleep(0.05)
        assert job["state"] == "done", job


@contextmanager
def serving(*arguments):
    """Run `geojax serve` with these `arguments` during the block, and yield its `Server`.

    Without `--jobs`, each job gets one worker, since starting a second takes longer than the job.
    """
    environment = os.environ | {"LOKY_MAX_CPU_COUNT": "1"}
    command = [sys.executable, "-m", "geojax", "serve", *arguments, "--port=0", "--no-browser"]
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, text=True, env=environment
    ) as process:
        try:
            yield Server(process)
        finally:
            process.terminate()
