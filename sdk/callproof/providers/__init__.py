"""Records what passes through the clients of OpenAI, Anthropic and Google."""

from typing import TypeVar

from callproof.providers._clients import hook

__all__ = ["wrap"]

Client = TypeVar("Client")


def wrap(client: Client) -> Client:
    """Records this client's requests to models from now on, and returns the same client.

    Takes a client of `openai`, `anthropic` or `google.genai`, sync or async. Copies made from it
    afterwards are recorded too, and wrapping it again changes nothing.
    """
    hook(client)
    return client
