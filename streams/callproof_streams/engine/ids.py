from hashlib import blake2b


def record_id(conversation_id: str, anchor: str, role: str) -> str:
    """The same for every run over the same events. Stored in tables: never change it."""
    return blake2b(f"{conversation_id}\0{anchor}\0{role}".encode(), digest_size=12).hexdigest()
