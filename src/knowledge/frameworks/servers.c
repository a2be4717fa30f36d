// Servers, by the frames through which a request reaches the user's code. Their start-up passes through none of these.
#include "knowledge/frameworks.h"

const struct frame_pattern SERVERS_FRAMES[] = {
    {"/socketserver.py", "finish_request", TAG(HANDLES_REQUEST)},
    {"/wsgiref/handlers.py", "run", TAG(HANDLES_REQUEST)},
    {"/flask/app.py", "dispatch_request", TAG(HANDLES_REQUEST)},
    {"/django/core/handlers/", "_get_response*", TAG(HANDLES_REQUEST)},
    {"/fastapi/routing.py", "run_endpoint_function", TAG(HANDLES_REQUEST)},
    {"/starlette/routing.py", "handle", TAG(HANDLES_REQUEST)},
    {"/anyio/_backends/_asyncio.py", "run", TAG(HANDLES_REQUEST)}, // the threads of endpoints that are not async
    {"/aiohttp/web_protocol.py", "_handle_request", TAG(HANDLES_REQUEST)},
    {"/tornado/web.py", "_execute", TAG(HANDLES_REQUEST)},
    {"/grpc/_server.py", "_call_behavior", TAG(HANDLES_REQUEST)},
    {0},
};
