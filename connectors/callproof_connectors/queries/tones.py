"""Whether a state, verdict or severity is good news, so that it has one colour everywhere."""

_WORDS = {
    "good": ("succeeded", "verified", "passed", "supported", "approved", "resolved", "done"),
    "bad": ("failed", "unsupported", "critical", "not_done"),
    "doubt": ("unknown", "warning", "inconclusive", "denied", "uncertain"),
    "busy": ("running", "accepted", "waiting_for_approval", "streaming", "pending", "info"),
}
_TONES = {word: tone for tone, words in _WORDS.items() for word in words}


def tone_of(word: str) -> str:
    return _TONES.get(word, "plain")
