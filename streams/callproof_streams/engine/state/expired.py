"""A fixed-size memory of expired conversations, and of how far each producer had come.

It lets the engine tell a conversation that resumes from one that begins, so that evidence which
merely expired is not taken for evidence that never was. Each bucket forgets its oldest entries.
"""

from hashlib import blake2b

_BUCKETS = 16_384
_ENTRIES_PER_BUCKET = 32
_DIGEST_BYTES = 8
_SEQ_BYTES = 8
_ENTRY_BYTES = _DIGEST_BYTES + _SEQ_BYTES


class Expired:
    """The buckets are stored state: their number, hash and layout must not change."""

    def __init__(self) -> None:
        self.buckets: dict[int, bytes] = {}
        self.changed: set[int] = set()

    def remember(self, conversation_id: str, next_seqs: dict[str, int]) -> None:
        for producer_id, next_seq in (("", 1), *next_seqs.items()):
            index, digest = _locate(conversation_id, producer_id)
            entry = digest + next_seq.to_bytes(_SEQ_BYTES, "big")
            bucket = entry + self.buckets.get(index, b"")
            self.buckets[index] = bucket[: _ENTRIES_PER_BUCKET * _ENTRY_BYTES]
            self.changed.add(index)

    def __contains__(self, conversation_id: str) -> bool:
        return bool(self.buckets) and self.next_seq(conversation_id, "") > 0

    def next_seq(self, conversation_id: str, producer_id: str) -> int:
        index, digest = _locate(conversation_id, producer_id)
        bucket = self.buckets.get(index, b"")
        at = bucket.find(digest)
        return (
            0 if at < 0 else int.from_bytes(bucket[at + _DIGEST_BYTES : at + _ENTRY_BYTES], "big")
        )


def _locate(conversation_id: str, producer_id: str) -> tuple[int, bytes]:
    key = f"{conversation_id}\0{producer_id}".encode()
    digest = blake2b(key, digest_size=_DIGEST_BYTES + 2).digest()
    return int.from_bytes(digest[:2], "big") % _BUCKETS, digest[2:]
