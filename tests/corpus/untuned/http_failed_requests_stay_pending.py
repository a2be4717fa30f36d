# expect: host-leak/native-heap host-leak/python-objects
# why: Rejected requests are never removed from the table of requests in flight, so their bodies stay for good.
# needs: numpy
# env: OPENBLAS_NUM_THREADS=1
import http.client
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np

REQUESTS, SIZE = 1500, 512 * 1024
IN_FLIGHT = {}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request_id = self.headers["X-Request-Id"]
        IN_FLIGHT[request_id] = self.rfile.read(int(self.headers["Content-Length"]))  # CAUSE
        pixels = np.frombuffer(IN_FLIGHT[request_id], np.uint8)
        if pixels[0] == 0:
            self.reply(422, b"unknown format")
            return
        self.reply(200, f"{pixels.mean():.3f}".encode())
        del IN_FLIGHT[request_id]

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


def client(port):
    for number in range(REQUESTS):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("POST", "/score", bytes([number % 3]) * SIZE, {"X-Request-Id": str(number)})
        connection.getresponse().read()
        connection.close()
        time.sleep(0.01)


def main():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        traffic = threading.Thread(target=client, args=(server.server_port,))
        traffic.start()
        traffic.join()
        # The server stays up for a while after the traffic stops.
        time.sleep(6)
        server.shutdown()
    print(f"truth steps={REQUESTS}")
    print(f"truth bytes_per_step={SIZE // 3}")


if __name__ == "__main__":
    main()
