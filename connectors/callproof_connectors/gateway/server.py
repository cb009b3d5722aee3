"""The gateway's routes. A request succeeds only once all of its events are safe."""

import asyncio
import gzip
import logging
import threading
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http import HTTPStatus
from io import BytesIO
from typing import NamedTuple, Protocol

from aiohttp import hdrs, web
from google.protobuf.message import Message
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceResponse,
)

from callproof_connectors import http
from callproof_connectors.gateway.json_events import read_events
from callproof_connectors.kafka.publishing import Publisher, PublishError
from callproof_formats.errors import InputError
from callproof_formats.masking import Masker
from callproof_formats.traces import REJECTION, Batch, Translator
from callproof_schemas.records import Event
from callproof_schemas.settings import KafkaSettings
from callproof_streams.monitoring import Monitor

logger = logging.getLogger(__name__)

# OTLP exporters give an export ten seconds, retries included.
_DELIVERY_TIMEOUT_SECONDS = 4
_UPLOAD_TIMEOUT_SECONDS = 60
_PROBE_EVERY_SECONDS = 2


class Limits(NamedTuple):
    body_bytes: int
    """As sent, and again once decompressed."""
    requests: int
    """At one time."""


DEFAULT_LIMITS = Limits(20 * 1024 * 1024, 16)


class Destination(Protocol):
    def publish(self, events: Iterable[Event]) -> int: ...
    def is_ready(self) -> bool: ...


def kafka_publisher(kafka: KafkaSettings, masker: Masker) -> Destination:
    return Publisher(kafka, masker, timeout_seconds=_DELIVERY_TIMEOUT_SECONDS)


class _Route(NamedTuple):
    name: str
    read: Callable[[bytes, bool], Batch]
    rejected_field: str | None = None


class _RefusalError(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


async def run_gateway(
    publisher: Destination,
    listener: http.Listener,
    limits: Limits,
    monitor: Monitor,
    stop: threading.Event,
    on_listening: Callable[[str], None] = lambda url: logger.info("Listening on %s", url),
) -> None:
    """Serves until `stop` is set. Raises `OSError` where it cannot listen."""
    with ThreadPoolExecutor(limits.requests, "gateway") as threads:
        app = _Gateway(publisher, limits, monitor, threads).application()
        async with http.serving(app, listener) as url:
            on_listening(url)
            # A gateway that is not ready gets no requests, so they cannot tell it to recover.
            while not stop.is_set():
                monitor.ready = await asyncio.to_thread(publisher.is_ready)
                monitor.beat()
                await asyncio.to_thread(stop.wait, _PROBE_EVERY_SECONDS)
            monitor.ready = False


class _Gateway:
    def __init__(
        self, publisher: Destination, limits: Limits, monitor: Monitor, threads: ThreadPoolExecutor
    ) -> None:
        self._publisher = publisher
        self._limits = limits
        self._threads = threads
        self._slots = asyncio.Semaphore(limits.requests)
        self._dropped = monitor.dropped
        self._requests = monitor.counter(
            "gateway_requests", "Requests answered.", ["route", "status"]
        )
        self._events = monitor.counter("gateway_events", "Events that Kafka took.", ["route"])

    def application(self) -> web.Application:
        translator = Translator()
        app = web.Application(client_max_size=self._limits.body_bytes)
        for route in (
            _Route("traces", translator.traces, "rejectedSpans"),
            _Route("logs", translator.logs, "rejectedLogRecords"),
            _Route("events", read_events),
        ):
            app.router.add_post(f"/v1/{route.name}", partial(self._handle, route))
        return app

    async def _handle(self, route: _Route, request: web.Request) -> web.Response:
        is_json = request.content_type != http.PROTOBUF
        try:
            batch = await self._take(route, request, is_json)
        except _RefusalError as refusal:
            response = _refusal(refusal, is_json)
        else:
            response = _success(route, batch, is_json)
        self._requests.labels(route.name, response.status).inc()
        return response

    async def _take(self, route: _Route, request: web.Request, is_json: bool) -> Batch:
        encoding = request.headers.get(hdrs.CONTENT_ENCODING, "identity").lower()
        if encoding not in ("identity", "gzip"):
            raise _RefusalError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Content-Encoding must be gzip")
        if (request.content_length or 0) > self._limits.body_bytes:
            raise self._too_large()
        if self._slots.locked():
            raise _RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, "too many requests at one time")
        async with self._slots:
            try:
                body = await asyncio.wait_for(request.read(), _UPLOAD_TIMEOUT_SECONDS)
            except web.HTTPRequestEntityTooLarge:
                raise self._too_large() from None
            except (TimeoutError, ConnectionError):
                raise _RefusalError(HTTPStatus.REQUEST_TIMEOUT, "the body never came") from None
            work = partial(self._publish, route, body, encoding == "gzip", is_json)
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)

    def _publish(self, route: _Route, body: bytes, compressed: bool, is_json: bool) -> Batch:
        try:
            batch = route.read(self._gunzip(body) if compressed else body, is_json)
            self._events.labels(route.name).inc(self._publisher.publish(batch.events))
        except InputError as error:
            raise _RefusalError(HTTPStatus.BAD_REQUEST, str(error)) from None
        except PublishError as error:
            logger.warning("Asked a sender to try again: %s", error)
            raise _RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, "Kafka is unavailable") from None
        if batch.unread:
            self._dropped.labels("unknown_span").inc(len(batch.unread))
            logger.warning("%d spans tell of calls in no known convention", len(batch.unread))
        if batch.rejected:
            self._dropped.labels("invalid_span").inc(batch.rejected)
        return batch

    def _gunzip(self, body: bytes) -> bytes:
        try:
            plain = gzip.GzipFile(fileobj=BytesIO(body)).read(self._limits.body_bytes + 1)
        except (OSError, EOFError, zlib.error):
            raise InputError("the body is not whole gzip") from None
        if len(plain) > self._limits.body_bytes:
            raise self._too_large()
        return plain

    def _too_large(self) -> _RefusalError:
        message = f"the limit is {self._limits.body_bytes:,} bytes, as sent and once decompressed"
        return _RefusalError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)


def _success(route: _Route, batch: Batch, is_json: bool) -> web.Response:
    if not route.rejected_field:
        return web.json_response({"accepted": len(batch.events)})
    if is_json:
        rejection = {route.rejected_field: str(batch.rejected), "errorMessage": REJECTION}
        return web.json_response({"partialSuccess": rejection} if batch.rejected else {})
    # The response for logs has the same fields under other names.
    partial_success = ExportTracePartialSuccess(
        rejected_spans=batch.rejected, error_message=REJECTION
    )
    return _protobuf(
        ExportTraceServiceResponse(partial_success=partial_success if batch.rejected else None)
    )


def _refusal(refusal: _RefusalError, is_json: bool) -> web.Response:
    if is_json:
        response = web.json_response({"message": str(refusal)})
    else:
        # OTLP asks for a google.rpc.Status, whose message is field 2 as well.
        response = _protobuf(ExportTracePartialSuccess(error_message=str(refusal)))
    response.set_status(refusal.status)
    if refusal.status == HTTPStatus.SERVICE_UNAVAILABLE:
        response.headers[hdrs.RETRY_AFTER] = "1"
    return response


def _protobuf(message: Message) -> web.Response:
    return web.Response(body=message.SerializeToString(), content_type=http.PROTOBUF)
