"""Reads one English sentence for statements that an action was completed.

Each past form of an action verb is a candidate. The words just before it give its voice, its
clause says whether it is asserted, and the noun phrase beside it gives its objects.
"""

import re
from collections.abc import Iterator

from msgspec import Struct

from callproof_streams.engine.claims._lexicon import (
    ACTION_NOUNS,
    ADVERBS,
    AUXILIARIES,
    DETERMINERS,
    ENGLISH,
    FUNCTION_WORDS,
    KINDS,
    PAST,
    PREPOSITIONS,
    READING_VERBS,
    VERBS,
    by_past_form,
    singular,
    words,
)
from callproof_streams.engine.claims._prose import QUOTED, Sentence, identifiers_in
from callproof_streams.engine.claims.model import Statement, Voice

_TOKEN = re.compile(
    r"\[[a-z_]+:[0-9a-f]+\]|n't|'[a-z]+|[\w$#€£](?:(?!n't)[\w@/-]|[.,:](?=\d)|\.(?=\w))*+"
    rf"|{QUOTED}+|[,;:()—–]|(?<=\s)-(?=\s)",
    re.ASCII,
)
_NEGATIONS = words(ENGLISH["negations"]) | {"n't"}
_MODALS = words(ENGLISH["modals"])
_UNASSERTED = words(ENGLISH["unasserted"])
_RELATIVES = words(ENGLISH["relatives"])
_RECAP = words(ENGLISH["recap"])
_HISTORY = words(ENGLISH["history"])
_UNITS = words(ENGLISH["units"])
_IDLE_OBJECTS = words(ENGLISH["idle_objects"])
_NUMBERS: dict[str, int] = ENGLISH["numbers"]
_IDLE_PAST = by_past_form(READING_VERBS | words(ENGLISH["mental"]))
_BREAKS = words(ENGLISH["connectives"]) | words("; : — – -")
_PAUSES = _BREAKS | {",", "(", ")"}
_PHRASE_ENDS = _PAUSES | PREPOSITIONS | _RELATIVES | AUXILIARIES
_SELF = words("i we")
_HAVE = words("have has 've 's")
_BE: dict[str, Voice] = {"was": "past", "were": "past"} | dict.fromkeys(
    ("is", "are", "'s", "'re"), "state"
)
_FINITE = words("is are was were has have will would can could should 've 'll")
_OUTCOMES = {"live": "deploy", "complete": "do", "successful": "do", "succeeded": "do"}
_LIGHT = words("do start create send run approve")
_OPENERS = words("done ok okay sure yes great alright perfect and")
_WINDOW = 40
"""No rule looks further than this many tokens from a verb, which keeps the time linear."""

TRIGGERS = frozenset(
    [*PAST, *_OUTCOMES, *words("successfully been ve able managed used now through")]
)
TRIGGERS |= words("pass passes passed passing")
"""A sentence with none of these words holds no claim."""


class _Verb(Struct, gc=False):
    at: int
    action: str
    voice: Voice
    subject_end: int | None = None
    """Where the thing acted on comes before the verb, the token after it."""


class _Reader:
    def __init__(self, sentence: Sentence) -> None:
        self.sentence = sentence
        self.spans = list(_TOKEN.finditer(sentence.text))
        self.tokens = [span[0].lower() for span in self.spans]
        if sentence.listed and self.tokens[:1] == ["-"]:
            del self.spans[0], self.tokens[0]
        self.previous: _Verb | None = None

    def word(self, at: int) -> str:
        return self.tokens[at] if 0 <= at < len(self.tokens) else ""

    def before(self, at: int) -> int:
        """The nearest earlier token that is not an adverb."""
        at -= 1
        for _ in range(4):
            if self.word(at) not in ADVERBS:
                break
            at -= 1
        return at

    def back_to(self, at: int, stops: frozenset[str]) -> int:
        limit = max(0, at - _WINDOW)
        while at > limit and self.tokens[at - 1] not in stops:
            at -= 1
        return at

    def on_to(self, at: int, stops: frozenset[str]) -> int:
        limit = min(len(self.tokens), at + _WINDOW)
        while at < limit and self.tokens[at] not in stops:
            at += 1
        return at

    def statements(self) -> Iterator[Statement]:
        verbs = []
        for at, word in enumerate(self.tokens):
            if word not in TRIGGERS and word not in _IDLE_PAST and not word.endswith("ed"):
                continue
            if verb := self.idiom(at, word) or self.past_verb(at, word):
                self.previous = verb if self.is_asserted(verb) else None
                if self.previous and verb.action:
                    verbs.append(verb)
        for verb, following in zip(verbs, [*verbs[1:], None], strict=False):
            if statement := self.statement(verb, following):
                yield statement

    def past_verb(self, at: int, word: str) -> _Verb | None:
        if word in PAST:
            action = self.with_particle(at, PAST[word])
        elif word in _IDLE_PAST:
            action = ""
        elif word.endswith("ed") and word not in TRIGGERS:
            action = word
        else:
            return None
        verb = self.with_voice(at, action)
        if verb is None or not action:
            return verb
        beside = self.tokens[max(0, at - 2) : at + 2]
        if action not in VERBS and not {"successfully", "been", "'ve", "have"}.intersection(beside):
            verb.action = ""
        return verb

    def with_particle(self, at: int, verb: str) -> str:
        following = self.word(at + 1)
        if f"{verb} {following}" in _NOT_ACTIONS:
            return ""
        for particle in self.tokens[at + 1 : at + 5]:
            if f"{verb}_{particle}" in VERBS and (particle == following or particle != "in"):
                return f"{verb}_{particle}"
        return verb if verb in VERBS else ""

    def with_voice(self, at: int, action: str) -> _Verb | None:
        left = self.before(at)
        word, earlier = self.word(left), self.before(left)
        if word in _SELF or (word in _HAVE and self.word(earlier) in _SELF):
            return _Verb(at, action, "own")
        if word == "been":
            if self.word(earlier) not in _HAVE or self.word(earlier - 1) in _MODALS | _SELF:
                return None
            return _Verb(at, action, "passive", earlier)
        if word in _BE:
            voice = "passive" if {"now", "just"} & set(self.tokens[left:at]) else _BE[word]
            return None if self.word(left - 1) in _SELF else _Verb(at, action, voice, left)
        if word in ("and", ",") and (joined := self.joined(at, left, action)):
            return joined
        if left < 0 or word in _BREAKS or (word in (",", "and") and self.word(0) in _OPENERS):
            return self.opening(at, action)
        return self.headline(at, left, action)

    def joined(self, at: int, left: int, action: str) -> _Verb | None:
        """The second verb of "I found it and closed it" shares the first one's subject."""
        if self.word(left - 1) == "ahead" and self.word(left - 2) in ("went", "gone"):
            return _Verb(at, action, "own")
        first = self.previous
        if first is None or at - first.at > _WINDOW:
            return None
        if not _NEGATIONS.isdisjoint(self.tokens[first.at : at]):
            return None
        if first.subject_end is None:
            takes_object = self.starts_object(at + 1) or self.word(at + 1) in PREPOSITIONS
            return _Verb(at, action, first.voice) if takes_object or first.action else None
        if self.word(at + 1) in DETERMINERS:
            return _Verb(at, action, first.voice)
        return _Verb(at, action, first.voice, first.subject_end) if self.stands_alone(at) else None

    def starts_object(self, at: int) -> bool:
        word = self.word(at)
        return word in DETERMINERS or word in _NUMBERS or not word.isalpha()

    def stands_alone(self, at: int) -> bool:
        word = self.word(at + 1)
        return word in ("", "and") or word in _PAUSES or word in PREPOSITIONS or word in ADVERBS

    def opening(self, at: int, action: str) -> _Verb | None:
        """ "Created T-731", but not "Created: May 3" or "Cancelled orders are refunded"."""
        following = self.word(at + 1)
        end = self.on_to(at, _PAUSES | _RELATIVES | {"and"})
        if action == "do":
            return _Verb(at, action, "own") if following in _PAUSES or not following else None
        if self.word(at - 1) == ":" and self.word(0) not in _OPENERS and self.stands_alone(at):
            return None
        if following in DETERMINERS:
            imperative = self.tokens[at] == action.partition("_")[0]
            return None if imperative else _Verb(at, action, self.terse_voice())
        labels = self.word(end) == ":" and all(map(str.isalpha, self.tokens[at:end]))
        if (labels and end - at < 5) or not AUXILIARIES.isdisjoint(self.tokens[at:end]):
            return None
        if following in PREPOSITIONS and "_" not in action:
            return _Verb(at, action, "state" if self.sentence.listed else "past")
        if self.sentence.text.lstrip().startswith(("#", "**")) and not self.starts_object(at + 1):
            return None
        return _Verb(at, action, "past" if self.tokens[at] == action else self.terse_voice())

    def terse_voice(self) -> Voice:
        return "passive" if self.sentence.listed else "own"

    def headline(self, at: int, left: int, action: str) -> _Verb | None:
        """ "Email sent", but not "Bob sent the email" or "the email sent by Bob says"."""
        start = self.back_to(at, _BREAKS)
        if self.previous and self.previous.at >= start:
            start = self.back_to(at, frozenset((",", "and")))
            if start <= self.previous.at or self.previous.subject_end is None:
                return None
        if self.word(left) in _HAVE and action == "do":
            return _Verb(at, action, "past", left)
        clause = self.tokens[start : self.on_to(at, _PAUSES | {"and"})]
        if not self.stands_alone(at) or not AUXILIARIES.isdisjoint(clause):
            return None
        if self.word(left) in _NOT_SUBJECTS:
            return None
        voice: Voice = "passive" if at + 1 == len(self.tokens) else "past"
        if self.sentence.listed or self.word(start) in ("the", "your", "a", "an", "this"):
            voice = "past" if voice == "passive" else "state"
        return _Verb(at, action, voice, left + 1)

    def idiom(self, at: int, word: str) -> _Verb | None:
        left = self.before(at)
        previous = self.word(left)
        if word == "used" and previous in _SELF | _HAVE and "to" in self.tokens[at + 2 : at + 8]:
            verb_at = self.tokens.index("to", at + 2) + 1
            if self.word(verb_at) in VERBS:
                return _Verb(verb_at, self.word(verb_at), "own")
        elif word in ("able", "managed") and self.word(at + 1) == "to":
            verb_at = at + 2 + (self.word(at + 2) in ADVERBS)
            own = previous in _SELF or (
                previous in ("was", "were") and self.word(left - 1) in _SELF
            )
            if own and self.word(verb_at) in VERBS:
                return _Verb(verb_at, self.with_particle(verb_at, self.word(verb_at)), "own")
        elif word in _OUTCOMES and (previous in _BE or word == "succeeded"):
            subject_end = left if previous in _BE or previous in _HAVE else at
            return _Verb(at, _OUTCOMES[word], "passive", subject_end)
        elif word == "through" and previous in ("went", "gone"):
            return _Verb(at, "do", "passive", left - (previous == "gone"))
        elif word == "now" and previous in ("is", "are") and self.is_new_value(at + 1):
            return _Verb(at, "update", "state", left)
        elif word.startswith("pass") and {"tests", "suite"} & set(self.tokens[max(0, at - 4) : at]):
            return None if previous in _MODALS | _NEGATIONS else _Verb(at, "pass", "passive", at)
        return None

    def is_new_value(self, at: int) -> bool:
        word = self.word(at + (self.word(at) in ADVERBS))
        return word not in PAST and word not in _OUTCOMES and not word.endswith("ing")

    def is_asserted(self, verb: _Verb) -> bool:
        anchor = verb.at if verb.subject_end is None else verb.subject_end
        start = self.clause_start(verb)
        lead = self.tokens[start:anchor]
        if not _UNASSERTED.isdisjoint(lead[: 1 if self.is_plain_subject(verb, lead) else None]):
            return False
        if self.sentence.text.endswith("?") and self.on_to(verb.at, _PAUSES) == len(self.tokens):
            return False
        if verb.subject_end is None:
            negated = self.word(verb.at + 1) in _NEGATIONS or not _NEGATIONS.isdisjoint(lead[-5:])
            return not negated and self.word(start) not in ("have", "did", "had")
        if not _NEGATIONS.isdisjoint(lead) or "already" in self.tokens[anchor - 1 : verb.at + 2]:
            return False
        if len(lead) > 1 and lead[-1] in _RELATIVES or lead == ["which"]:
            return False
        return not self.names_another_actor(verb.at)

    def is_plain_subject(self, verb: _Verb, lead: list[str]) -> bool:
        """In "The status check after lunch has been moved", no word of the subject is a hedge."""
        return (
            verb.subject_end is not None
            and bool(lead)
            and lead[0] in DETERMINERS
            and not (AUXILIARIES | {"that", "it", "the", "your"}).intersection(lead[-4:][1:])
            and not any(word.endswith("s") and word in _UNASSERTED for word in lead)
        )

    def clause_start(self, verb: _Verb) -> int:
        """Commas in a subject, as around a date, do not end its clause."""
        anchor = verb.at if verb.subject_end is None else verb.subject_end
        limit = self.back_to(anchor, _BREAKS)
        for at in range(anchor - 1, limit - 1, -1):
            word, following = self.tokens[at], self.word(at + 1)
            if word == "," and (verb.subject_end is None or following in _SUBJECT_STARTS):
                if self.word(anchor - 1) != "," or verb.subject_end is None:
                    return at + 1 + (following == "and")
            elif word == "and" and self.ends_clause(limit, at):
                return at + 1
        return limit

    def ends_clause(self, start: int, at: int) -> bool:
        earlier = self.tokens[start:at]
        has_verb = not _FINITE.isdisjoint(earlier) or (self.previous and self.previous.at >= start)
        return bool(has_verb) and _UNASSERTED.isdisjoint(earlier[:1])

    def names_another_actor(self, at: int) -> bool:
        if "by" not in (after := self.tokens[at + 1 : at + 6]):
            return False
        actor = self.word(at + 2 + after.index("by"))
        return actor.isalpha() and not actor.endswith("ing") and actor not in _MEANS

    def statement(self, verb: _Verb, following: _Verb | None) -> Statement | None:
        start = self.clause_start(verb)
        end = self.on_to(verb.at + 1, _BREAKS - {":"})
        if following and following.at < end:
            end = max(verb.at + 1, min(following.at, self.clause_start(following)))
        while end > verb.at + 1 and self.tokens[end - 1] in ("and", ",", "then"):
            end -= 1
        first, last = self.target(verb, start, end)
        phrase = self.tokens[first:last]
        objects = _nouns(phrase)
        action, begun = _meaning(verb.action, objects)
        if not action:
            return None
        clause = self.tokens[start:end]
        named = self.sentence.text[self.spans[first].start() : self.offset(last)] if phrase else ""
        return Statement(
            self.sentence.start + self.spans[min(start, verb.at)].start(),
            self.sentence.start + self.offset(end),
            action,
            objects,
            identifiers_in(named),
            _count(phrase),
            self.final_voice(verb, end),
            begun=begun,
            recap=not _RECAP.isdisjoint(clause),
        )

    def offset(self, end: int) -> int:
        return self.spans[end - 1].end()

    def target(self, verb: _Verb, start: int, end: int) -> tuple[int, int]:
        """The tokens of the noun phrase that is acted on."""
        if verb.subject_end is None:
            first = verb.at + 1
            if self.word(first) in PREPOSITIONS or self.word(first) in ("you", "him", "her", ":"):
                first += 1
            limit = end
        else:
            first, limit = start, verb.subject_end
            if "that" in self.tokens[first + 1 : limit] and self.word(first) not in DETERMINERS:
                first = self.tokens.index("that", first + 1) + 1
        last = first
        while last < limit and (self.tokens[last] not in _PHRASE_ENDS or self.continues(last)):
            last += 1
        return first, last

    def continues(self, at: int) -> bool:
        """Past the small words of "all of the orders", "the order with ID 7" and "A1, A2"."""
        word, following = self.tokens[at], self.word(at + 1)
        if word == "of":
            return self.word(at - 1) in ("all", "both", "each")
        if word == "with":
            return following == "id"
        if word in (",", "(", ":"):
            return following == "id" or (following[-1:].isdecimal() and not following.isdecimal())
        return word == "that" and self.word(at - 1) in PAST

    def final_voice(self, verb: _Verb, end: int) -> Voice:
        near = self.tokens[self.before(verb.at) + 1 : verb.at + 2] + self.tokens[end - 1 : end]
        if verb.voice != "own" and not _HISTORY.isdisjoint(self.tokens[verb.at - 1 : end]):
            return "passive" if "successfully" in near else "state"
        if "successfully" in near and verb.voice != "own":
            return "passive" if verb.action == "do" or self.word(verb.at - 2) in _BE else "own"
        return verb.voice


_SUBJECT_STARTS = DETERMINERS | words("and no none nothing there")
_NOT_SUBJECTS = FUNCTION_WORDS | _PAUSES | _MODALS | _NEGATIONS
_MEANS = words("me us an one half email text sms") | _NUMBERS.keys()
_NOT_ACTIONS = frozenset(
    "ran into|run into|run out|make sure|leave out|leave it|leave them|leave off|start by|start with"
    "|start to|begin by|end up|set out|confirm that|open up|include below|give you|move on"
    "|run across|log in|log into|sign in|make it|raise an".split("|")
) - {"raise an"}


def _nouns(phrase: list[str]) -> tuple[str, ...]:
    nouns = [singular(word) for word in phrase if word.isalpha() and word not in FUNCTION_WORDS]
    if any("." in word[1:-1] and word[-1].isalpha() and "@" not in word for word in phrase):
        nouns.insert(0, "file")
    return tuple([noun for noun in nouns if noun not in _NUMBERS and noun != "id"][-5:])


def _meaning(action: str, objects: tuple[str, ...]) -> tuple[str, bool]:
    """ "Processed the refund" is a refund. "Made a mistake" is nothing."""
    families = VERBS.get(action, ())
    begun = "start" in families or action == "schedule" or "request" in objects[-1:]
    if _LIGHT.isdisjoint(families) or not objects:
        return action, begun
    if objects[-1] in _IDLE_OBJECTS and families[0] != "send" and objects[-1] not in KINDS:
        return "", False
    for noun in objects[:-3:-1]:
        if noun in ACTION_NOUNS and (families[-1] in ("do", "start") or action == "run"):
            return ACTION_NOUNS[noun][0], begun
        if noun != "request":
            break
    return action, begun


def _count(phrase: list[str]) -> int | None:
    if not phrase or singular(phrase[-1]) == phrase[-1] and phrase[0] != "both":
        return None
    for word, following in zip(phrase[:3], [*phrase[1:], ""], strict=False):
        number = int(word) if word.isdecimal() and len(word) < 4 else _NUMBERS.get(word)
        if number and singular(following) not in _UNITS:
            return number
    return None


def read_english(sentence: Sentence) -> Iterator[Statement]:
    return _Reader(sentence).statements()
