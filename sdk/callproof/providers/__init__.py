"""Records what passes through the clients of OpenAI, Anthropic and Google."""

from typing import TypeVar

__all__ = ["wrap"]

Client = TypeVar("Client")


def wrap(client: Client) -> Client:
    """Records this client's requests to models from now on, and returns the same client.

    Takes a client of `openai`, `anthropic` or `google.genai`, sync or async. Copies made from it
    afterwards are recorded too, and wrapping it again changes nothing.
    """
    # Imported here, so that the transcript readers can use `_formats` without the emitter.
    from callproof.providers._clients import hook

    hook(client)
    return client
