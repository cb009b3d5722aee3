"""Tells the SDKs' clients apart, without importing any SDK."""

from collections.abc import Callable
from typing import Any

from callproof.integrations._api import never_raises
from callproof.providers import _bedrock, _google, _realtime, _stainless
from callproof.providers._intercept import claim


def hook(client: object) -> None:
    for kind in type(client).__mro__:
        if install := _INSTALLERS.get(f"{kind.__module__}.{kind.__name__}"):
            if claim(client):
                never_raises(install)(client)
            return
    raise TypeError(
        "callproof.wrap takes a client of openai, anthropic, google.genai or bedrock-runtime, "
        f"not {type(client).__module__}.{type(client).__qualname__}"
    )


def _hook_openai(client: Any) -> None:
    _stainless.hook(client, hook)
    _realtime.hook(client.realtime, is_async=_stainless.is_async(client))


def _hook_anthropic(client: Any) -> None:
    _stainless.hook(client, hook)


_INSTALLERS: dict[str, Callable[[Any], None]] = {
    "openai._base_client.BaseClient": _hook_openai,
    "anthropic._base_client.BaseClient": _hook_anthropic,
    "botocore.client.BedrockRuntime": _bedrock.hook,
    "google.genai.client.Client": _google.hook,
    "google.genai.client.AsyncClient": _google.hook,
}
