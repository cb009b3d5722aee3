"""What the keys of a result and the names of fields mean."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from callproof_streams.engine.claims.concepts import index, load, split_words, words

RESULTS = load("results")
_FIELDS = load("fields")
_ROLES = index(_FIELDS["roles"])
_RANK = list(_FIELDS["roles"]).index
FIELD_WORDS = {name: words(listed) for name, listed in _FIELDS["words"].items()}


def _spellings(key: str) -> set[str]:
    pascal = key.title().replace("_", "")
    return {key, pascal, pascal[0].lower() + pascal[1:]}


KEYS = {
    role: frozenset(spelling for key in listed.split() for spelling in _spellings(key))
    for role, listed in RESULTS["keys"].items()
}


def members_for(members: Mapping[str, Any], role: str) -> list[Any]:
    keys = KEYS[role]
    return [] if keys.isdisjoint(members) else [members[key] for key in members if key in keys]


@lru_cache(maxsize=8192)
def name_of(path: str) -> tuple[str, ...]:
    """The words of a field's own name: `items.0.unitPrice` is "unit price"."""
    for key in reversed(path.split(".")):
        if found := split_words(key):
            return tuple(found)
    return ()


@lru_cache(maxsize=8192)
def role_of(path: str) -> str:
    name = name_of(path)
    roles = [role for word in name for role in _ROLES.get(word, ())]
    if "id" in roles and len(roles) > 1:
        # `channel_id` still says where, and `payment_method_id` often says how.
        kept = [role for role in roles if role in ("channel", "recipient", "choice")]
        roles = kept or roles
    return min(roles, key=_RANK, default="")
