"""What someone typed, in the forms in which it may be stored."""

import re

from clickhouse_connect.driver import Client

from callproof_connectors.queries.reading import IN_CONVERSATION, select_unlogged
from callproof_formats.masking import Masker


def pattern_of(typed: str, masker: Masker) -> str:
    """For `match`. It fits the text in any case and spacing, and what masking makes of it."""
    spellings = {each for text in (typed, " ".join(typed.split())) for each in (text, text.lower())}
    forms = {form for each in spellings for form in (each, masker.identifier(each))}
    forms |= {masker.text(each.strip()) for each in spellings}
    return "|".join(sorted({r"\s+".join(map(re.escape, form.split())) for form in forms}))


def stored_id(
    client: Client, masker: Masker, conversation_id: str, request_id: str | None = None
) -> str:
    """The id of the request, if one is given, or of the conversation, as it is stored.

    An agent digests an id that holds personal data, unless it runs without masking. With a
    `request_id`, `conversation_id` must be as it is stored.
    """
    given = conversation_id if request_id is None else request_id
    if (digested := masker.identifier(given)) == given:
        return given
    where = "conversation_id" if request_id is None else f"{IN_CONVERSATION} AND request_id"
    query = f"SELECT 1 FROM stored_events WHERE {where} = {{id:String}} LIMIT 1"
    scope = {} if request_id is None else {"conversation": conversation_id}
    return digested if select_unlogged(client, query, id=digested, **scope) else given
