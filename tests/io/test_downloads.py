import hashlib
import io
import os
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from recsim import paths
from recsim.io import downloads

CONTENT = b"1\t2\t5\t0\n"


def build_zip(name, content):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as opened:
        for member, text in {name: content, "recbole-1.2.1.dist-info/WHEEL": "Wheel-Version: 1.0\n"}.items():
            opened.writestr(member, text)
        opened.writestr("recbole-1.2.1.dist-info/RECORD", "")
        opened.writestr("recbole-1.2.1.dist-info/METADATA", "Metadata-Version: 2.1\nName: recbole\nVersion: 1.2.1\n")
    return archive.getvalue()


@pytest.fixture
def server(tmp_path):
    """An HTTP server on loopback."""
    (directory := tmp_path / "site").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=directory)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def site(server, tmp_path, monkeypatch):
    """The served directory, as both the publisher and the package index. The data directory is empty."""
    url, sha256 = f"http://127.0.0.1:{server.server_port}", hashlib.sha256(CONTENT).hexdigest()
    (tmp_path / "sources.csv").write_text(
        f"dataset,file,bytes,sha256,url\nplain,a.txt,8,{sha256},{url}/a.txt\nmovielens,u.data,8,{sha256},{url}/ml.zip\n"
    )
    monkeypatch.setattr(paths, "SOURCES", tmp_path / "sources.csv")
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    index = f"http://127.0.0.1:{server.server_port}/simple"
    pip = {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": index, "PIP_NO_CACHE_DIR": 1}
    for name, value in {"RECSIM_DATA": tmp_path / "data", "no_proxy": "127.0.0.1", **pip}.items():
        monkeypatch.setenv(name, str(value))
    return tmp_path / "site"


def test_fetch_dataset_existing_file_is_not_downloaded_again(site):
    (site / "a.txt").write_bytes(CONTENT)
    path = downloads.fetch_dataset("plain")["a.txt"]
    (site / "a.txt").unlink()
    assert downloads.fetch_dataset("plain")["a.txt"].read_bytes() == CONTENT
    assert list(path.parent.iterdir()) == [path]


def test_fetch_dataset_movielens_is_extracted_from_zip(site):
    (site / "ml.zip").write_bytes(build_zip(downloads.MOVIELENS_MEMBER, CONTENT))
    assert downloads.fetch_dataset("movielens")["u.data"].read_bytes() == CONTENT


@pytest.mark.slow
def test_fetch_dataset_movielens_falls_back_to_pinned_wheel(site, monkeypatch):
    (site / "simple" / "recbole").mkdir(parents=True)
    wheel = site / "simple" / "recbole" / "recbole-1.2.1-py3-none-any.whl"
    wheel.write_bytes(build_zip(downloads.WHEEL_MEMBER, b"header\n" + CONTENT))
    with pytest.raises(downloads.DataUnavailable, match="pinned"):
        downloads.fetch_dataset("movielens")
    monkeypatch.setattr(downloads, "WHEEL_SHA256", downloads.hash_file(wheel))
    assert downloads.fetch_dataset("movielens")["u.data"].read_bytes() == CONTENT


@pytest.mark.parametrize("served", [None, b"something else"])
def test_fetch_dataset_failed_download_names_url_and_path(site, tmp_path, served):
    if served:
        (site / "a.txt").write_bytes(served)
    with pytest.raises(downloads.DataUnavailable) as error:
        downloads.fetch_dataset("plain")
    assert "/a.txt\n" in str(error.value)
    assert str(tmp_path / "data" / "plain" / "a.txt") in str(error.value)
    assert not list(tmp_path.glob("data/plain/*"))


def test_fetch_dataset_wrong_hash_raises_and_keeps_file(site, tmp_path):
    (site / "a.txt").write_bytes(CONTENT)
    user_file = tmp_path / "data" / "plain" / "a.txt"
    user_file.parent.mkdir(parents=True)
    user_file.write_text("user_file")
    with pytest.raises(ValueError, match=r"a\.txt is not the expected file"):
        downloads.fetch_dataset("plain")
    assert user_file.read_text() == "user_file"
