"""Reads one Korean sentence for statements that an action was completed.

Korean puts tense, mood and negation in the verb's ending, so a stem followed by a declarative past
ending is a claim. Questions (했나요), conditions (했다면), hearsay (했다고), the honorific for what
the user did (하셨습니다) and negation (하지 못했습니다) all have other endings.
"""

import re
from collections.abc import Iterator

from callproof_streams.engine.claims.concepts import READING_VERBS
from callproof_streams.engine.claims.model import Statement, Voice
from callproof_streams.engine.claims.read.language import Language, Word, by_word, load_words
from callproof_streams.engine.claims.read.prose import Sentence, identifiers_in
from callproof_streams.engine.claims.read.values import any_of

_WORDS = load_words("ko")
_THINGS = by_word(_WORDS.nouns)
_VERBS = by_word(_WORDS.verbs)
_NOUNS = {
    stem: verb for stem, verb in _VERBS.items() if "/" not in stem and verb not in READING_VERBS
}
_NATIVE = [(*stem.split("/"), verb) for stem, verb in _VERBS.items() if "/" in stem]
_STEMS = {stem.partition("/")[0]: verb for stem, verb in _VERBS.items()}
_STEMS |= {stem[:2]: verb for stem, verb in _STEMS.items() if stem[2:] == "어"}
_STEM = re.compile(any_of(_STEMS))
_PARTICLE = re.compile(r"(?<=[가-힣])들?(?:에서|에게|으로|까지|부터|[을를이가은는에의로와과도])?$")
_ACTIONS = _NOUNS | {form: action for *forms, action in _NATIVE for form in forms}
_FAVOUR = r"\s?(?:드렸|두었|뒀|놓았|놨)"
_ENDING = r"(?:습니다|어요|[어다고](?![가-힣])|고요|으며|으니|으나|지만|는데|음|네요)"
_ADVERB = r"(?:(?:모두|성공적으로|정상적으로|잘)\s)?"
_FINISH = rf"[을를이가도]?\s?{_ADVERB}(?:처리\s?)?(?:완료|처리|진행|접수)?"
_CLAIM = re.compile(
    rf"(?P<noun>{any_of(_NOUNS)})(?:\s?요청)?(?:{_FINISH}"
    rf"(?:(?:했|하였|시켰|마쳤|해{_FAVOUR}|(?P<passive>되었|됐|끝났)){_ENDING}"
    r"|(?P<linked>하고|하여|해서|한\s(?:후|뒤|다음))(?=[\s,]))"
    r"|\s?(?P<terse>완료|됨|함)(?=\W*$))"
    rf"|(?<![가-힣])(?:(?P<past>{any_of(past for _, past, _ in _NATIVE)})"
    rf"|(?P<plain>{any_of(plain for plain, _, _ in _NATIVE)}){_FAVOUR}){_ENDING}"
)
_PAST_ENDING = re.compile("[했였렸었뒀았놨됐켰쳤났냈웠꿨겼뤘껐뺐앴썼췄갔됨함]|완료")

_NEGATED = re.compile(r"(?:^|\s)(?:안|못)\s?$")
_ANOTHER_ACTOR = re.compile(r"님이\s|께서|씨가\s|에 의해|따르면|만약")
_HISTORY = re.compile(r"이미|어제|지난|전에\s|\d[일월년]에\s")
_RECAP = re.compile(r"앞서|아까|이전에|이미")
_COUNT = re.compile(r"(\d{1,3}|두|세|네|다섯)\s?(?:개|건|통)(?!월)")
_NUMBERS = {"두": 2, "세": 3, "네": 4, "다섯": 5}
_WORD = re.compile(r"[가-힣]+|[A-Za-z]{2,}")
_WINDOW = 120


def _read(sentence: Sentence) -> Iterator[Statement]:
    text = sentence.text
    verbs = list(_CLAIM.finditer(text))
    while verbs and verbs[-1]["linked"]:
        verbs.pop()
    if text.endswith("?") and verbs and verbs[-1].end() >= len(text) - 2:
        return
    start = len(text) - len(text.lstrip())
    for verb in verbs:
        start = max(start, verb.start() - _WINDOW)
        lead = text[start : verb.start()]
        if not _NEGATED.search(lead[-3:]) and not _ANOTHER_ACTOR.search(lead):
            yield _statement(verb, lead, sentence.start + start, sentence.start + verb.end())
        start = verb.end()


def _statement(verb: re.Match[str], lead: str, start: int, end: int) -> Statement:
    action = _ACTIONS[verb["noun"] or verb["past"] or verb["plain"]]
    voice: Voice = "passive" if verb["passive"] or verb["terse"] else "own"
    if voice == "passive" and _HISTORY.search(lead):
        voice = "state"
    elif "성공적" in lead:
        voice = "own"
    count = _COUNT.search(lead)
    objects = _objects(lead)
    if action == "do" and objects:
        action = _NOUNS.get(objects[-1], action)
    return Statement(
        start,
        end,
        action,
        tuple([_THINGS.get(noun, noun) for noun in objects]),
        identifiers_in(lead),
        (_NUMBERS.get(count[1]) or int(count[1])) if count else None,
        voice,
        begun=action in ("start", "send") or "요청" in verb[0] or "접수" in verb[0],
        recap=_RECAP.search(lead) is not None,
        stem=verb["noun"] or "",
    )


def _objects(lead: str) -> tuple[str, ...]:
    """The last word marked as an object or subject, with the word before it."""
    found = _WORD.findall(lead.replace("할 일", "할일").lower())
    marked = [at for at, word in enumerate(found) if word[-1] in "을를이가은는도"]
    end = marked[-1] + 1 if marked else len(found)
    phrase = found[max(0, end - 2) : end]
    if len(phrase) == 2 and _bare(phrase[0]) != phrase[0]:
        del phrase[0]
    return tuple([noun for noun in map(_bare, phrase) if noun not in "을를이가은는도"])


def _bare(word: str) -> str:
    return word if word in _THINGS else _PARTICLE.sub("", word)


class Korean(Language):
    verb_last = True

    def statements(self, sentence: Sentence) -> Iterator[Statement]:
        return _read(sentence)

    def may_claim(self, text: str) -> bool:
        return _PAST_ENDING.search(text) is not None

    def content_words(self, text: str) -> list[Word]:
        found = []
        for written in _WORD.findall(text.replace("할 일", "할일")):
            word, stem = _bare(written), _STEM.search(written)
            found.append(Word(word, _THINGS.get(word, ""), _STEMS[stem[0]] if stem else ""))
        return found


LANGUAGE = Korean(_WORDS)
