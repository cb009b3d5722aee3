"""The official clients on a scripted transport, and a loopback server for Realtime."""

import asyncio
import json
import struct
import threading
import zlib
from contextlib import contextmanager
from functools import cache

import anthropic
import httpx2
import openai
from google import genai
from websockets.sync.server import serve

import callproof

# Small and odd, so that chunks end inside lines and characters.
CHUNK_BYTES = 97


def sse(events):
    def frame(event):
        name = event.get("type") or event.get("event_type")
        return (f"event: {name}\n" if name else "") + f"data: {json.dumps(event)}\n\n"

    return "".join(map(frame, events)).encode()


def aws_frame(kind, fields):
    named = {":message-type": "event", ":event-type": kind}
    headers = b"".join(
        struct.pack(f">B{len(name)}sBH", len(name), name.encode(), 7, len(value)) + value.encode()
        for name, value in named.items()
    )
    payload = json.dumps(fields).encode()
    frame = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame += struct.pack(">I", zlib.crc32(frame)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


class Body(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """`then` follows the content: an exception to raise, or an asyncio event to set and hang."""

    def __init__(self, content, then=None, chunk_bytes=CHUNK_BYTES):
        self.chunks = [content[n : n + chunk_bytes] for n in range(0, len(content), chunk_bytes)]
        self.then = then
        self.chunks_read = 0
        self.is_closed = False

    def __iter__(self):
        for chunk in self.chunks:
            self.chunks_read += 1
            yield chunk
        if isinstance(self.then, BaseException):
            raise self.then

    async def __aiter__(self):
        for chunk in self:
            yield chunk
        if self.then:
            self.then.set()
            await asyncio.Event().wait()

    def close(self):
        self.is_closed = True

    async def aclose(self):
        self.is_closed = True


def reply(content, *, status=200, content_type=None, **body_options):
    """A dict is a JSON body, and a list is a stream of events."""
    content_type = content_type or (
        "application/json" if isinstance(content, dict) else "text/event-stream"
    )
    if not isinstance(content, bytes):
        content = sse(content) if isinstance(content, list) else json.dumps(content).encode()
    headers = {"content-type": content_type, "retry-after-ms": "1"}
    return httpx2.Response(status, headers=headers, stream=Body(content, **body_options))


class Script:
    """Answers each request with the next reply."""

    def __init__(self):
        self.play()

    def play(self, *replies):
        self.replies = [
            each if isinstance(each, httpx2.Response) else reply(each) for each in replies
        ]
        self.requests = []

    def __call__(self, request):
        self.requests.append(request)
        return self.replies.pop(0)


script = Script()


def http_client(is_async=False):
    kind = httpx2.AsyncClient if is_async else httpx2.Client
    return kind(transport=httpx2.MockTransport(script))


def new_client(sdk, is_async=False, **options):
    if sdk == "google":
        clients = {"httpx_client": http_client(), "httpx_async_client": http_client(True)}
        return genai.Client(
            api_key="none", http_options={**clients, "base_url": "http://127.0.0.1"}
        )
    kinds = {
        "openai": (openai.OpenAI, openai.AsyncOpenAI),
        "anthropic": (anthropic.Anthropic, anthropic.AsyncAnthropic),
    }
    return kinds[sdk][is_async](
        api_key="none", base_url="http://127.0.0.1", http_client=http_client(is_async), **options
    )


@cache
def client(sdk, is_async=False, is_wrapped=True):
    made = new_client(sdk, is_async)
    return callproof.wrap(made) if is_wrapped else made


@contextmanager
def realtime_server(*rounds):
    """Answers each `response.create` with a round of frames, then hangs up. Yields a factory."""

    def talk(socket):
        for frames in rounds:
            while json.loads(socket.recv())["type"] != "response.create":
                pass
            for frame in frames:
                socket.send(json.dumps(frame))

    with serve(talk, "127.0.0.1", 0) as server:
        thread = threading.Thread(target=server.serve_forever)
        thread.start()
        url = f"ws://127.0.0.1:{server.socket.getsockname()[1]}"
        try:
            yield lambda is_async=False: callproof.wrap(
                new_client("openai", is_async, websocket_base_url=url)
            )
        finally:
            server.shutdown()
            thread.join()
