"""Reads one Japanese sentence for statements that an action was completed.

A stem with a past ending that closes its clause is a claim. Questions (しましたか), conditions
(しましたら), hearsay (したとのこと), negation (しませんでした) and a verb that only describes a
noun (削除したファイル) all go on in another way.
"""

import re
from collections.abc import Iterator

from callproof_streams.engine.claims.concepts import READING_VERBS
from callproof_streams.engine.claims.model import Statement, Voice
from callproof_streams.engine.claims.read.foreign import statement_of
from callproof_streams.engine.claims.read.language import by_word, load_words
from callproof_streams.engine.claims.read.prose import Sentence, lower
from callproof_streams.engine.claims.read.unspaced import Unspaced
from callproof_streams.engine.claims.read.values import any_of

_WORDS = load_words("ja")
_ENTRIES = [each for each, verb in by_word(_WORDS.verbs).items() if verb not in READING_VERBS]
_NOUNS = any_of(each for each in _ENTRIES if "/" not in each)
_POLITE, _PLAIN = (any_of(each.split("/")[n] for each in _ENTRIES if "/" in each) for n in (0, 1))
_DO = r"(?:し|いたし|致し|させていただき|させて頂き|しておき|でき|申し上げ)ました"
_CLOSES = r"(?=[。！!、\s✅（(*]|$|ので|が[、\s]|よ(?!う|り)|ね[。！!])(?!\s?[?？])"
_FINISH = r"(?:の?(?:処理|手続き|お手続き))?[をがはも]?(?:無事に?|正常に|すべて)?"
_CLAIM = re.compile(
    rf"(?:(?P<noun>{_NOUNS}){_FINISH}(?:(?:完了|実行|実施)?(?:{_DO}|し(?:てお|と)いた|した)"
    r"|(?:行い|承り|受け付け|済ませ|終え)ました"
    r"|(?P<passive>(?:完了)?され(?:まし)?た|(?:終わり|となり)ました|完了(?:です)?)"
    r"|(?P<state>済み(?:です)?|(?:完了し|され)て(?:い|おり)ます)"
    r"|(?P<linked>して|し)(?=、))"
    rf"|(?P<polite>{_POLITE})(?:ました|{_DO})"
    rf"|(?P<plain>{_PLAIN})(?:た|[てで]おきました|[てで]おいた|といた)){_CLOSES}"
)
_PASSING = re.compile(
    r"テスト[はがも](?:すべて|全て|全部)?(?:通りました|(?:成功|パス|合格)しました)(?![かたら])"
)
_ANOTHER_ACTOR = re.compile(r"(?:様|さん|さま)が|によって|によると|れば|なら[、ば]|もし")
_HISTORY = re.compile(r"[既す]で?に|昨日|先[日週月]|\d日に$")
_RECAP = re.compile(r"先ほど|さきほど|以前|[既す]で?に")
_COUNT = re.compile(r"(\d{1,3})\s?[件通つ個]")
_WINDOW = 120


class Japanese(Unspaced):
    verb_last = True

    def statements(self, sentence: Sentence) -> Iterator[Statement]:
        text = lower(sentence.text)
        if passing := _PASSING.search(text):
            span = sentence.start + passing.start(), sentence.start + passing.end()
            yield Statement(*span, "pass", ("test",), voice="passive")
        verbs = list(_CLAIM.finditer(text))
        while verbs and verbs[-1]["linked"]:
            verbs.pop()
        start = 0
        for verb in verbs:
            start = max(start, verb.start() - _WINDOW)
            if not _ANOTHER_ACTOR.search(text, start, verb.start()):
                yield from filter(None, [self._statement(sentence, verb, start)])
            start = verb.end()

    def _statement(self, sentence: Sentence, verb: re.Match[str], start: int) -> Statement | None:
        lead, stem = (
            verb.string[start : verb.start()],
            verb["noun"] or verb["polite"] or verb["plain"],
        )
        voice: Voice = "state" if verb["state"] else "passive" if verb["passive"] else "own"
        if voice == "passive" and _HISTORY.search(lead):
            voice = "state"
        # What を marks is the object, wherever it stands.
        nouns = self.nouns_in(lead.rpartition("を")[0]) or self.nouns_in(lead)
        if self.verbs[stem] == "do" and not nouns:
            voice = "passive"
        count = _COUNT.search(lead)
        return statement_of(
            (sentence.start + start, sentence.start + verb.end()),
            re.sub(r"[^\x00-\x7f円]", " ", sentence.text[start : verb.start()]),
            self.verbs[stem],
            verb["noun"] or "",
            nouns[-2:],
            voice,
            int(count[1]) if count else None,
            recap=_RECAP.search(lead) is not None,
        )


LANGUAGE = Japanese(_WORDS)
