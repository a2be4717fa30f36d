"""`gpuwhy run --metrics`, scraped over loopback."""

import http.client
import re
import select
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import pytest
from conftest import GPUWHY, ROOT, report_of

RULES = ROOT / "contrib" / "alerts.yml"
SERVER = "127.0.0.1"


def free_port():
    with socket.create_server((SERVER, 0)) as taken:
        return taken.getsockname()[1]


def ask(port, method="GET", path="/metrics"):
    with closing(http.client.HTTPConnection(SERVER, port, timeout=30)) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def eventually(look):
    give_up = time.monotonic() + 60
    while not (seen := look()):
        assert time.monotonic() < give_up
        time.sleep(0.1)
    return seen


def page_with(port, text):
    return eventually(lambda: text in (page := ask(port)[1]) and page)


@contextmanager
def served(tmp_path, *flags):
    """A job that waits for its standard input until the block ends."""
    port, job = free_port(), tmp_path / "job.py"
    job.write_text("print(flush=True)\ninput()\n")
    command = [GPUWHY, "run", "-o", tmp_path / "run.gpuwhy", "--metrics", str(port), *flags, "--", sys.executable, job]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as supervisor:
        assert supervisor.stdout.readline()
        yield port
        supervisor.communicate(b"\n")
    assert supervisor.returncode == 0


def promtool(*arguments, **options):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_finding_appears_on_a_valid_page(tmp_path):
    with served(tmp_path, "--stall-after", "1", "--label", 'a"b\\c\n} 1\x1b') as port:
        page = page_with(port, 'gpuwhy_finding_active{id="stalled"')
        assert ask(port, path="/other")[0] == 404
        assert ask(port, method="POST")[0] == 405
        listeners = re.findall(rf"(\w+):{port:04X} 0+:0000 0A", Path("/proc/net/tcp").read_text())
        assert listeners == ["0100007F"]
    assert r'label="a\"b\\c\\n} 1\\x1b"' in page
    assert 'cause="stdin"' in page and 'file="job.py",line="2"' in page
    assert int(re.search(r'^gpuwhy_process_resident_memory_bytes\{pid="\d+",.*\} (\d+)$', page, re.MULTILINE)[1]) > 1e6
    promtool("check", "metrics", input=page)


def test_slow_clients_do_not_delay_sampling(tmp_path):
    with ExitStack() as clients, served(tmp_path) as port:
        for request in [b"", b"GET /metrics HTTP/1.1\r\nHost:", b"\0\xff" * 100, b"GET / HTTP/1.0\r\n\r\n"] * 20:
            clients.enter_context(socket.create_connection((SERVER, port))).sendall(request)
        eventually(lambda: report_of(tmp_path / "run.gpuwhy")["run"]["seconds"] > 1)
        assert ask(port)[0] == 200


def exchange(port, request):
    """All that the server says before it hangs up, which must be sooner than it drops a silent client."""
    answer = b""
    with socket.create_connection((SERVER, port), timeout=4) as client, suppress(ConnectionError):
        client.sendall(request)
        while part := client.recv(1 << 16):
            answer += part
    return answer


def test_requests_of_each_kind(tmp_path):
    with served(tmp_path) as port:
        head, _, body = exchange(port, b"HEAD /metrics HTTP/1.1\r\n\r\n").partition(b"\r\n\r\n")
        assert re.search(rb"200 OK.*Content-Length: [1-9].*version=0.0.4", head, re.DOTALL) and body == b""
        assert b"Allow: GET, HEAD" in exchange(port, b"OPTIONS / HTTP/1.1\r\n\r\n")
        with socket.create_connection((SERVER, port)) as client:
            client.sendall(b"GET /metrics?a=b HTTP/1.0\r\n\r\n")
            client.shutdown(socket.SHUT_WR)
            assert b"gpuwhy_info" in client.makefile("rb").read()
        for start in [
            b"GET /",
            b"GET / HTTP/1.1\r\nLong: ",
            b"GET / HTTP/1.1\r\n" + b"Many: headers\r\n" * 2000,
            b"POST / HTTP/1.1\r\nContent-Length: 1000000\r\n\r\n",
            b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n",
        ]:
            assert b"200 OK" not in exchange(port, start + b"1" * 40_000)
        for _ in range(100):  # more than it takes at a time, and none waits for its answer
            with socket.create_connection((SERVER, port)) as client:
                client.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert ask(port)[0] == 200


def test_a_client_beyond_the_limit_waits_its_turn(tmp_path):
    with ExitStack() as stack, served(tmp_path) as port:
        clients = [stack.enter_context(socket.create_connection((SERVER, port), timeout=30)) for _ in range(65)]
        clients[-1].sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert select.select(clients[-1:], [], [], 0.2)[0] == []
        clients[0].close()
        assert clients[-1].recv(100).startswith(b"HTTP/1.1 200")


def test_the_job_inherits_no_descriptor(run):
    listing = ["ls", "/proc/self/fd"]
    assert run(*listing, flags=["--metrics", free_port()]).stdout == run(*listing).stdout


@pytest.mark.parametrize("address", ["", "0", "65536", "http", "-1", "127.0.0.1:"])
def test_a_bad_address_is_refused_before_the_job(run, address):
    done = run("echo", "started", flags=["--metrics", address])
    assert (done.status, done.stdout, done.recording.exists()) == (125, "", False)
    assert "[HOST:]PORT" in done.stderr


def test_a_port_in_use_is_refused_before_the_job(run):
    with socket.create_server((SERVER, 0)) as taken:
        done = run("echo", "started", flags=["--metrics", f"{SERVER}:{taken.getsockname()[1]}"])
    assert (done.status, done.stdout) == (125, "")
    assert "already in use" in done.stderr


def test_the_rules_and_the_manual_name_real_metrics():
    source = (ROOT / "src" / "report" / "prometheus.c").read_text()
    real = {f"gpuwhy_{name}" for name in re.findall(r'\{"([a-z_]+)",\s+"[A-Z1]', source)}
    assert set(re.findall(r"gpuwhy_\w+", (ROOT / "docs" / "metrics.md").read_text())) == real
    assert set(re.findall(r"gpuwhy_\w+", RULES.read_text())) <= real
    promtool("check", "rules", RULES)
