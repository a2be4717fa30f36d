# expect: host-leak/python-objects host-leak/native-heap
# why: the server keeps a copy of every upload; requests come in bursts, with idle spells between them and after
# needs: fastapi uvicorn
import http.client
import socket
import threading
import time
import zlib

import uvicorn
from fastapi import FastAPI, Request

BURSTS, BURST_SECONDS, IDLE_SECONDS, LAST_IDLE_SECONDS = 7, 60, 45, 110
UPLOAD = bytes(range(256)) * 800

app = FastAPI()
uploads = {}


@app.post("/images/{name}")
async def classify(name: str, request: Request):
    body = await request.body()
    uploads[name] = bytearray(body)  # CAUSE
    return {"label": zlib.crc32(body) % 10}


def send_burst(port, burst):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    end, sent = time.monotonic() + BURST_SECONDS, 0
    while time.monotonic() < end:
        connection.request("POST", f"/images/{burst}-{sent}", UPLOAD)
        response = connection.getresponse()
        assert response.status == 200 and response.read()
        sent += 1
        time.sleep(0.2)
    connection.close()


def client(server, port):
    try:
        for burst in range(1, BURSTS + 1):
            send_burst(port, burst)
            time.sleep(IDLE_SECONDS if burst < BURSTS else LAST_IDLE_SECONDS)
    finally:
        server.should_exit = True


listener = socket.create_server(("127.0.0.1", 0))
server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
threading.Thread(target=client, args=(server, listener.getsockname()[1]), daemon=True).start()
server.run([listener])
print(f"served {len(uploads)} requests")
