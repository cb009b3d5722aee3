"""One request to a model and its response, as the hooks in an SDK see them. Nothing here raises."""

import sys
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import msgspec

from callproof._observe import is_stop, never_raises
from callproof.providers import _requests
from callproof_formats.parts import Json, mapping
from callproof.providers._readers.anthropic import AnthropicReader
from callproof_formats.providers.reader import Reader
from callproof.providers._readers.chat import ChatReader
from callproof.providers._readers.gemini import GeminiReader
from callproof.providers._readers.interactions import InteractionsReader
from callproof.providers._readers.responses import ResponsesReader
from callproof.providers._recording import Recording
from callproof_schemas.records import Finish

_MAX_IN_BACKGROUND = 1024


@dataclass(frozen=True)
class Api:
    read_request: Callable[[Json], _requests.Request]
    reader: type[Reader]


CHAT = Api(_requests.chat_request, ChatReader)
RESPONSES = Api(_requests.responses_request, ResponsesReader)
ANTHROPIC = Api(_requests.anthropic_request, AnthropicReader)
GEMINI = Api(_requests.gemini_request, GeminiReader)
INTERACTIONS = Api(_requests.interactions_request, InteractionsReader)


class Exchange:
    def __init__(self, api: Api, body: Json) -> None:
        request = api.read_request(body)
        self._reader = api.reader(Recording(request))
        self._in_background = request.in_background

    @never_raises
    def read_event(self, data: bytes | str) -> None:
        if data == b"[DONE]":
            self._reader.end("completed")
        else:
            self._reader.read_event(decode(data))

    @never_raises
    def read_body(self, data: bytes | str) -> None:
        if body := decode(data):
            self._reader.read_body(body)
        self.stop("error")

    @never_raises
    def stop(self, finish: Finish) -> None:
        """Nothing more will be read. `finish` counts if the provider has not ended the response."""
        if sys.is_finalizing():
            return  # A forgotten stream is being collected. Emitting now would hang the exit.
        reader = self._reader
        if self._in_background and reader.response_id:
            _in_background[reader.response_id] = self
            if len(_in_background) > _MAX_IN_BACKGROUND:
                _in_background.popitem(last=False)
        else:
            reader.end(finish)


_in_background: OrderedDict[str, Exchange] = OrderedDict()


@never_raises
def begin(api: Api, body: Json) -> Exchange:
    return Exchange(api, body)


def resume(method: str, path: str) -> Exchange | None:
    """The unfinished background response that this request fetches or cancels."""
    if method.lower() != "get" and not path.endswith("/cancel"):
        return None
    return _in_background.pop(path.removesuffix("/cancel").rpartition("/")[2], None)


@contextmanager
def stopping_on_error(exchange: Exchange | None) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if exchange:
            exchange.stop(finish_after(error))
        raise


def finish_after(error: BaseException) -> Finish:
    """How a response ends when this exception passes through its reading."""
    if isinstance(error, GeneratorExit):
        return "abandoned"
    return "cancelled" if is_stop(error) else "error"


def finish_on_close() -> Finish:
    """How a response ends when the agent closes it, perhaps on its way out of a `with` block."""
    error = sys.exception()
    return "cancelled" if error and finish_after(error) == "cancelled" else "abandoned"


def decode(data: bytes | str) -> Json:
    """Empty for what is not a JSON object. Complaining about that is the SDK's business."""
    try:
        return mapping(msgspec.json.decode(data))
    except (ValueError, RecursionError):
        return {}
