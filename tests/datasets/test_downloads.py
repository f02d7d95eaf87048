import hashlib
import io
import socket
import sys
import tarfile
import threading
import zipfile
import zlib
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import geojax
from geojax._base.errors import DataError, MissingLibraryError, UsageError
from geojax.datasets import archives

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def serve(tmp_path):
    """Put bytes on a loopback server, and get the arguments that fetch them."""
    (tmp_path / "site").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def publish(content):
            (tmp_path / "site" / "archive").write_bytes(content)
            url = f"http://127.0.0.1:{server.server_port}/archive"
            return {"url": url, "sha256": hashlib.sha256(content).hexdigest()}

        yield publish
        server.shutdown()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def encrypted(name, content, password):
    """A zip under PKWARE's stream cipher, which zipfile reads but does not write."""
    keys = [0x12345678, 0x23456789, 0x34567890]

    def step(byte):
        def crc(key, value):
            return zlib.crc32(bytes([value]), key ^ 0xFFFFFFFF) ^ 0xFFFFFFFF

        mask = ((keys[2] | 2) * ((keys[2] | 2) ^ 1)) >> 8 & 0xFF
        keys[0] = crc(keys[0], byte)
        keys[1] = ((keys[1] + (keys[0] & 0xFF)) * 134775813 + 1) & 0xFFFFFFFF
        keys[2] = crc(keys[2], keys[1] >> 24)
        return byte ^ mask

    bytes(map(step, password))
    checksum, packed = zlib.crc32(content), io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(name, bytes(map(step, bytes(11) + bytes([checksum >> 24]) + content)))
        entry = archive.getinfo(name)
        entry.flag_bits, entry.CRC, entry.file_size = 1, checksum, len(content)
    return packed.getvalue()


def test_a_data_set_is_fetched_once(serve, tmp_path):
    where = serve(zipped({"Set/cat/train/a.off": "a", "Set/dog/test/b.off": "b"}))
    folder = geojax.get_dataset("modelnet10", **where)
    assert geojax.open_collection(folder).classes == ("cat", "dog")
    (tmp_path / "site" / "archive").unlink()
    assert geojax.get_dataset("modelnet10", **where) == folder


def test_a_mirror_must_match_the_published_checksum(serve, tmp_path):
    with pytest.raises(DataError, match="does not match its checksum"):
        geojax.get_dataset("modelnet10", tmp_path / "out", url=serve(zipped({"a": "a"}))["url"])
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["../escaped.off", "a/../../escaped.off", "..\\escaped.off"])
def test_nothing_lands_outside_the_folder(serve, tmp_path, name):
    with pytest.raises(DataError, match="outside the folder"):
        geojax.get_dataset("modelnet10", tmp_path / "out", **serve(zipped({"a": "", name: ""})))
    assert not list(tmp_path.rglob("*escaped*")) and not (tmp_path / "out").exists()


def test_links_in_a_tar_are_left_out(serve, tmp_path):
    packed, link = io.BytesIO(), tarfile.TarInfo("link")
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo("link/a.off"), io.BytesIO())
    folder = geojax.get_dataset("shrec11-simplified", url=serve(packed.getvalue())["url"])
    assert (folder / "link" / "a.off").is_file() and not (tmp_path / "a.off").exists()


def test_inner_archives_need_the_password(serve):
    where = serve(zipped({"shapes.zip": encrypted("T1.off", b"OFF", b"open")}))
    for wrong in (None, "shut"):
        with pytest.raises(DataError, match="--password"):
            geojax.get_dataset("shrec11", password=wrong, **where)
    folder = geojax.get_dataset("shrec11", password="open", **where)
    assert (folder / "shapes" / "T1.off").read_bytes() == b"OFF"


def test_a_used_folder_and_a_missing_large_or_invalid_archive_are_refused(
    serve, tmp_path, monkeypatch
):
    where = serve(zipped({"a": "x" * 100}))
    with pytest.raises(UsageError, match="holds other files"):
        geojax.get_dataset("modelnet10", tmp_path / "site", **where)
    with pytest.raises(DataError, match="status 404"):
        geojax.get_dataset("modelnet10", url=where["url"] + "-gone")
    monkeypatch.setattr(archives, "MAX_BYTES", 99)
    with pytest.raises(DataError, match="past the limit"):
        geojax.get_dataset("modelnet10", **where)
    with pytest.raises(DataError, match="not a zip or tar"):
        geojax.get_dataset("modelnet10", **serve(b"<html>"))


def test_a_missing_downloader_gives_its_install_command(serve, monkeypatch):
    monkeypatch.setitem(sys.modules, "pooch", None)
    with pytest.raises(MissingLibraryError, match="pip install pooch"):
        geojax.get_dataset("modelnet10", **serve(zipped({"a": "a"})))


def test_being_offline_is_a_clear_error():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))  # bound but not listening, so it refuses
        with pytest.raises(DataError, match="offline"):
            geojax.get_dataset("modelnet10", url=f"http://127.0.0.1:{silent.getsockname()[1]}/a")
