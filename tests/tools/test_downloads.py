"""`paddle.dataset` downloads from a loopback server, and says what to do when it cannot."""

import hashlib
import http.server
import threading
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from fluid_compat.errors import FluidError
from fluid_compat.paddle.dataset import common, mnist, mq2007, wmt16

DATA = b"x" * 600_000
MD5 = hashlib.md5(DATA).hexdigest()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty cache folder, on a machine that reaches only itself."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def urlopen(url, timeout):
        if not url.startswith("http://127.0.0.1:"):
            raise urllib.error.URLError("offline")
        return direct.open(url, timeout=timeout)

    monkeypatch.setattr(urllib.request, "urlopen", urlopen)
    monkeypatch.setattr(common, "DATA_HOME", str(tmp_path))
    monkeypatch.setattr(common, "_PAUSES_SECONDS", (0, 0, 0))
    return tmp_path


@pytest.fixture
def serve():
    """Gives the URL of a server that sends these bodies or statuses in turn, and then 404."""
    bodies = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if not bodies:
                return self.send_error(404)
            if isinstance(bodies[0], int):
                status = bodies.pop(0)
                return self.send_error(status) if status else None  # 0 hangs up
            self.send_response(200)
            self.send_header("Content-Length", str(len(DATA)))
            self.end_headers()
            self.wfile.write(bodies.pop(0))

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield lambda *sent: bodies.extend(sent) or f"http://127.0.0.1:{server.server_port}/a.gz"
        server.shutdown()


def test_a_download_is_retried_checked_shown_and_kept(serve, home, capsys):
    url = serve(DATA[:10], b"y" * len(DATA), DATA)
    for _ in range(2):
        path = Path(common.download(url, "set", MD5))
        assert (path, path.read_bytes()) == (Path(common.DATA_HOME, "set", "a.gz"), DATA)
    shown = capsys.readouterr().err
    assert shown.count("Downloading") == 1 and "100% of 600,000 bytes" in shown
    assert common.download(serve(DATA), "set", None, "other") == str(home / "set/other")


def test_a_busy_server_is_asked_again_and_a_refusal_is_final(serve):
    assert Path(common.download(serve(503, 0, DATA), "set", MD5)).read_bytes() == DATA
    with pytest.raises(RuntimeError, match="403"):
        common.download(serve(403, DATA), "other", MD5)


@pytest.mark.parametrize(
    ("bodies", "reason"), [([], "404"), ([b"y" * len(DATA)] * 3, "MD5 is"), ([b"x"] * 3, "short")]
)
def test_a_failed_download_leaves_the_old_file(serve, home, bodies, reason):
    (home / "set").mkdir()
    (home / "set/a.gz").write_bytes(b"old")
    with pytest.raises(RuntimeError, match=f"(?s){reason}.*{MD5}.*there now has"):
        common.download(serve(*bodies), "set", MD5)
    assert [path.read_bytes() for path in (home / "set").iterdir()] == [b"old"]


@pytest.mark.parametrize(
    ("ask", "file"),
    [(mnist.train, "mnist/train-images-idx3-ubyte.gz"), (wmt16.fetch, "wmt16/wmt16.tar.gz")],
)
def test_offline_it_says_which_file_to_put_where(home, ask, file):
    with pytest.raises(FluidError) as raised:
        ask()
    assert f"save it as\n  {home / file}\nIts MD5 must be" in str(raised.value)


def test_split_pickles_by_default(home):
    common.split(lambda: range(6), 2, str(home / "%d.pickle"))
    assert list(common.cluster_files_reader(str(home / "*.pickle"), 1, 0)()) == list(range(6))


def test_a_bad_line_of_mq2007_is_named(home):
    path = home / "MQ2007/MQ2007/MQ2007/Fold1/test.txt"
    path.parent.mkdir(parents=True)
    path.write_bytes(b"\r\n1 qid:2 1:0.5\r\n")
    with pytest.raises(FluidError, match="line 2 of .*test.txt"):
        list(mq2007.test())
