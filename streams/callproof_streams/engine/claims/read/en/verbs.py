"""Finds the verbs of an English sentence that assert a completed action.

Each past form is a candidate. The words just before it give its voice, and its clause says whether
it is asserted or only negated, supposed, asked or told by someone else.
"""

from callproof_streams.engine.claims.concepts import (
    PAST,
    READING_VERBS,
    VERBS,
    by_past_form,
    words,
)
from callproof_streams.engine.claims.model import Voice
from callproof_streams.engine.claims.read.en.classes import (
    AUXILIARIES,
    CLASSES,
    DETERMINERS,
    FUNCTION_WORDS,
    NUMBERS,
    PREPOSITIONS,
    RELATIVES,
)
from callproof_streams.engine.claims.read.en.clauses import (
    BREAKS,
    NEGATIONS,
    PAUSES,
    UNASSERTED,
    WINDOW,
    Clauses,
    Verb,
)
from callproof_streams.engine.claims.read.en.idioms import BE, HAVE, IDIOMS, MODALS, SELF

_IDLE_PAST = by_past_form(READING_VERBS | CLASSES["mental"])
_NOT_ACTIONS = CLASSES["not_actions"]
_CANDIDATES = frozenset([*PAST, *_IDLE_PAST, *IDIOMS])
_PHRASAL = frozenset(verb.partition("_")[0] for verb in VERBS if "_" in verb)
_SURE_OF_ITSELF = words("successfully been ve 've have")
# Most replies have one of these, so their idioms wait for a rarer word of theirs.
_TOO_COMMON = words("have let here available ready")
TRIGGERS = (words("chart plot graph histogram") | _SURE_OF_ITSELF).union(PAST, IDIOMS) - _TOO_COMMON
"""A sentence with none of these words holds no claim."""

_OPENERS = words("done ok okay sure yes great alright perfect and")
_FINAL = words("confirmed done completed finished")
_KEEPING = words("saved stored recorded logged added booked sent updated done")
_PLANNING = words("would will 'll 'd should")
_CONDITIONS = words("if whether once when unless until")
_MODIFIERS = PREPOSITIONS | RELATIVES
_REPORTING = frozenset(word for word in UNASSERTED if word.endswith(("s", "d")))
_PREMISES = words("since because as given")
_MEANS = words("me us an one half email text sms") | NUMBERS.keys()
_NOT_SUBJECTS = FUNCTION_WORDS | PAUSES | MODALS | NEGATIONS
_HEADLINE_ENDS = PAUSES | {"and"}
_OPENING_ENDS = _HEADLINE_ENDS | RELATIVES
_JOINERS = words(", and")
_NEW_SUBJECTS = AUXILIARIES | words("that it the your")


def asserted_verbs(clauses: Clauses) -> list[Verb]:
    verbs = []
    previous = None
    for at, word in enumerate(clauses.tokens):
        if word not in _CANDIDATES and not word.endswith("ed"):
            continue
        verb = IDIOMS[word](clauses, at) if word in IDIOMS else None
        if verb := verb or _past_verb(clauses, at, previous):
            verb.start = clauses.clause_start(verb, previous.at if previous else -1)
            previous = verb if _is_asserted(clauses, verb) else None
            if previous and verb.action:
                verbs.append(verb)
    return verbs


def _past_verb(clauses: Clauses, at: int, previous: Verb | None) -> Verb | None:
    word = clauses.tokens[at]
    if word in PAST:
        action = _with_particle(clauses, at, PAST[word])
    elif word in _IDLE_PAST:
        action = ""
    elif word.endswith("ed"):
        # A verb that the lexicon lacks may still be in a tool's name.
        sure = not _SURE_OF_ITSELF.isdisjoint(clauses.tokens[max(0, at - 2) : at + 2])
        action = word if sure else ""
    else:
        return None
    return _with_voice(clauses, at, action, previous)


def _with_particle(clauses: Clauses, at: int, verb: str) -> str:
    following = clauses.tokens[at + 1]
    if f"{verb}_{following}" in _NOT_ACTIONS:
        return ""
    if verb in _PHRASAL:
        for particle in clauses.tokens[at + 1 : at + 5]:
            if f"{verb}_{particle}" in VERBS and (particle == following or particle != "in"):
                return f"{verb}_{particle}"
    return verb if verb in VERBS else ""


def _with_voice(clauses: Clauses, at: int, action: str, previous: Verb | None) -> Verb | None:
    tokens = clauses.tokens
    left = clauses.before(at)
    word = tokens[left]
    if word in SELF or (word in HAVE and tokens[clauses.before(left)] in SELF):
        by_company = "we" in (word, tokens[clauses.before(left)])
        return Verb(at, action, "own", by_company=by_company)
    if word == "been":
        have = clauses.before(left)
        plain = tokens[have] in HAVE and tokens[have - 1] not in MODALS
        return Verb(at, action, "passive", have) if plain and tokens[have - 1] not in SELF else None
    if word in BE:
        final = BE[word] == "state" and tokens[at] in _FINAL
        fresh = final or "now" in tokens[left:at] or "just" in tokens[left:at]
        voice: Voice = "passive" if fresh else BE[word]
        return None if tokens[left - 1] in SELF else Verb(at, action, voice, left)
    if word in _JOINERS and (joined := _joined(clauses, at, left, action, previous)):
        return joined
    if not word or word in BREAKS or (word in _JOINERS and tokens[0] in _OPENERS):
        return _opening(clauses, at, action)
    if word == "," and action and at == clauses.length - 1 and not clauses.sentence.listed:
        return Verb(at, action, "passive" if tokens[at] in _KEEPING else "past")
    return _headline(clauses, at, left, action, previous) if action else None


def _joined(clauses: Clauses, at: int, left: int, action: str, first: Verb | None) -> Verb | None:
    """The second verb of "I found it and closed it" shares the first one's subject."""
    tokens = clauses.tokens
    if tokens[left - 1] == "ahead" and tokens[left - 2] in ("went", "gone"):
        return Verb(at, action, "own")
    if first is None or at - first.at > WINDOW or not NEGATIONS.isdisjoint(tokens[first.at : at]):
        return None
    if first.subject_end is None:
        # Not "I found the open and closed tickets".
        is_verb = first.action or clauses.starts_object(at + 1) or tokens[at + 1] in PREPOSITIONS
        return Verb(at, action, first.voice, by_company=first.by_company) if is_verb else None
    if tokens[at + 1] in DETERMINERS:
        return Verb(at, action, first.voice)
    return Verb(at, action, first.voice, first.subject_end) if clauses.lacks_object(at) else None


def _opening(clauses: Clauses, at: int, action: str) -> Verb | None:
    """Takes "Created T-731", but not "Created: May 3" or "Cancelled orders are refunded"."""
    tokens, sentence = clauses.tokens, clauses.sentence
    following = tokens[at + 1]
    terse: Voice = "passive" if sentence.listed else "own"
    if action == "do":
        return Verb(at, action, "own") if following in PAUSES or not following else None
    if action == "confirm" and (following in PAUSES or not following):
        # It may as well agree with the user.
        return Verb(at, action, "past")
    is_value = tokens[at - 1] == ":" and tokens[0] not in _OPENERS and clauses.lacks_object(at)
    if is_value or tokens[at] == "given":
        return None
    # "Set" and "run" are their own past forms, and more often give orders.
    imperative = tokens[at] == action.partition("_")[0]
    if following in DETERMINERS:
        return Verb(at, action, "past" if imperative else terse)
    end = clauses.on_to(at, _OPENING_ENDS)
    is_label = tokens[end] == ":" and end - at < 5 and all(map(str.isalpha, tokens[at:end]))
    if is_label or not AUXILIARIES.isdisjoint(tokens[at:end]):
        return None
    if following in PREPOSITIONS and "_" not in action:
        dated = following in ("on", "at", "in", "by", "from")
        return Verb(at, action, "state" if sentence.listed else "past" if dated else "passive")
    if sentence.text.lstrip().startswith(("#", "**")) and not clauses.starts_object(at + 1):
        return None
    return Verb(at, action, "past" if imperative else terse)


def _headline(
    clauses: Clauses, at: int, left: int, action: str, previous: Verb | None
) -> Verb | None:
    """Takes "Email sent", but not "Bob sent the email" or "the email sent on Monday is here"."""
    tokens = clauses.tokens
    if tokens[left] in HAVE and action in ("complete", "finish"):
        return Verb(at, action, "past", left)
    if tokens[left] in _NOT_SUBJECTS or not clauses.lacks_object(at):
        return None
    start = clauses.back_to(at, BREAKS)
    if previous and previous.at >= start:
        start = clauses.back_to(at, _JOINERS)
        if start <= previous.at or previous.subject_end is None:
            return None
    determined = tokens[start] in DETERMINERS
    end = clauses.on_to(at, BREAKS if determined else _HEADLINE_ENDS)
    if not AUXILIARIES.isdisjoint(tokens[start:end]):
        return None
    # "Customers assigned to Bo:" introduces a list.
    if tokens[end] == ":" and end > at + 2:
        return None
    if determined or (clauses.sentence.listed and not clauses.sentence.ticked):
        return Verb(at, action, "state" if tokens[at + 1] else "past", left + 1)
    return Verb(at, action, "passive", left + 1)


def _is_asserted(clauses: Clauses, verb: Verb) -> bool:
    tokens = clauses.tokens
    if clauses.sentence.text.endswith("?") and clauses.on_to(verb.at, PAUSES) == clauses.length:
        return False
    if verb.subject_end is not None:
        return _is_asserted_passive(clauses, verb, verb.subject_end)
    lead = tokens[verb.start : verb.at]
    return (
        UNASSERTED.isdisjoint(lead)
        and NEGATIONS.isdisjoint(lead[-5:])
        and tokens[verb.at + 1] not in NEGATIONS
        and tokens[verb.start] not in ("have", "did", "had")
    )


def _is_asserted_passive(clauses: Clauses, verb: Verb, subject_end: int) -> bool:
    """In "Tasks that nobody has checked have been moved", what follows "tasks" negates nothing."""
    tokens = clauses.tokens
    subject = clauses.subject_start(verb.start, subject_end)
    head_end = min(subject_end, clauses.on_to(subject + 1, _MODIFIERS))
    if tokens[subject] == "to" or not AUXILIARIES.isdisjoint(tokens[subject:head_end]):
        head_end = subject_end
    if not _PLANNING.isdisjoint(tokens[verb.start : subject]):
        return False
    lead, modifier = tokens[verb.start : head_end], tokens[head_end:subject_end]
    # "The note from Bo says it has been sent" has a second subject.
    if RELATIVES.isdisjoint(modifier) and not _REPORTING.isdisjoint(modifier[:-1]):
        return False
    return not (
        not NEGATIONS.isdisjoint(lead)
        or _is_hedged(lead if modifier or len(lead) == 1 else lead[:-1])
        or not _CONDITIONS.isdisjoint(modifier)
        or "already" in tokens[subject_end : verb.at + 2]
        or tokens[verb.start] in _PREMISES
        or tokens[verb.start - 1] in _PREMISES
        or (tokens[subject_end - 1] in RELATIVES and tokens[verb.start : subject_end] != ["that"])
        or _names_another_actor(tokens, verb.at)
    )


def _is_hedged(lead: list[str]) -> bool:
    """In "the status check" and "your support case", no word is a hedge."""
    return not UNASSERTED.isdisjoint(lead) and (
        lead[0] in UNASSERTED
        or not _NEW_SUBJECTS.isdisjoint(lead[1:])
        or not _REPORTING.isdisjoint(lead[:-1])
        or not _CONDITIONS.isdisjoint(lead)
    )


def _names_another_actor(tokens: list[str], at: int) -> bool:
    if "by" not in (after := tokens[at + 1 : at + 6]):
        return False
    actor = tokens[at + 2 + after.index("by")]
    return actor.isalpha() and not actor.endswith("ing") and actor not in _MEANS
