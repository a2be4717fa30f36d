# expect: healthy
# why: Every request opens a session, and sessions expire after six seconds, so the table levels off.
# needs: numpy
# env: OPENBLAS_NUM_THREADS=1
import http.client
import threading
import time
from collections import OrderedDict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

REQUESTS, LIFETIME = 1000, 6.0
SESSIONS = OrderedDict()
LOCK = threading.Lock()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        state = np.random.default_rng().random((256, 768), dtype=np.float32)
        with LOCK:
            now = time.monotonic()
            SESSIONS[self.path] = (now, state)
            while now - next(iter(SESSIONS.values()))[0] > LIFETIME:
                SESSIONS.popitem(last=False)
        body = f"{state.mean():.4f}".encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


def client(port):
    for number in range(REQUESTS):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", f"/session/{number}")
        connection.getresponse().read()
        connection.close()
        time.sleep(0.016)


def main():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        traffic = threading.Thread(target=client, args=(server.server_port,))
        traffic.start()
        traffic.join()
        # The server stays up for a while after the traffic stops.
        time.sleep(4)
        server.shutdown()
    print(f"truth steps={REQUESTS}")


if __name__ == "__main__":
    main()
