"""Reads one Chinese sentence, in either script, for statements that an action was completed.

Verbs do not change. A clause is a claim where 已 or 刚 comes before its verb, or 了, 成功 or 完成
after it, and nothing denies it, supposes it or makes it describe a noun (已取消的订单).
"""

import re
from collections.abc import Iterator

from callproof_streams.engine.claims.concepts import READING_VERBS
from callproof_streams.engine.claims.model import Statement, Voice
from callproof_streams.engine.claims.read.foreign import statement_of
from callproof_streams.engine.claims.read.language import Cue, Word, load_words
from callproof_streams.engine.claims.read.prose import Sentence, lower
from callproof_streams.engine.claims.read.unspaced import Unspaced
from callproof_streams.engine.claims.read.values import any_of

_WORDS = load_words("zh")
_SIMPLIFIED = {ord(pair[0]): pair[1] for pair in _WORDS.classes["traditional"].split()}
_CLAUSE = re.compile(r"(?:(?!并且?|但是?|然后)[^，；。！？!?;,]|(?<=\d),(?=\d))++[？?]?")
_BEFORE = re.compile(
    r"(?:已经?|刚刚?|成功地?)(?:被|成功|顺利|全部|都|立即|重新|自动|[为帮给替][您你]"
    r"|(?:把|将|[给向为从在按]|通过).{1,40}?){0,4}$"
)
_AFTER = re.compile(
    r"(?:[好掉完上]|过去|出去)?[了啦]|成功|完成|完毕|(?:[到给至成为].{1,30})[了啦]$"
)
_GOES_ON = re.compile(r"(?:[了好]|成功|完成|完毕)?(?:的(?!$)|[之以]?[后前时])")
_ASKS = re.compile(r"[吗么呢吧？?]\W*$|是否|有没有|[之以]?[后时]$|的话$")
_HEARSAY = re.compile(r"[您你](?:说|提到)|据说|听说|显示|似乎|好像")
_ANOTHER_ACTOR = re.compile(
    r"(?:(?<![为帮给替向知])[您你]|他|她|对方|商家|卖家)们?(?:之前)?(?:已|刚)"
)
_OWN = re.compile(r"我|[为帮给替][您你]|成功")
_HISTORY = re.compile(r"昨天|此前|之前|上[周个]|于\s?\d")
_DONE = re.compile(r"\W*(?:都|全部|已经?)*(?:搞定|办好|弄好|办妥|完成|处理好)[了啦]?\W*")
_PASSING = re.compile(r"测试(?:用例)?(?:都|均|已经?|全部)*通过")
_COUNT = re.compile(r"(?<![\d第])(\d{1,3}|[两三四五六七八九])\s?[个条封张笔份](?!月|小时|工作日)")
_CLAUSE_CHARS = 200


class Chinese(Unspaced):
    def __init__(self) -> None:
        super().__init__(_WORDS)
        self._word = re.compile(any_of({*self.verbs, *self.nouns}))

    def content_words(self, text: str) -> list[Word]:
        return super().content_words(text.translate(_SIMPLIFIED))

    def has(self, name: Cue, text: str) -> bool:
        return super().has(name, text.translate(_SIMPLIFIED))

    def statements(self, sentence: Sentence) -> Iterator[Statement]:
        before: Statement | None = None
        for found in _CLAUSE.finditer(
            lower(sentence.text).translate(_SIMPLIFIED).replace("*", " ")
        ):
            clause = found[0][:_CLAUSE_CHARS]
            span = sentence.start + found.start(), sentence.start + found.start() + len(clause)
            if _HEARSAY.search(clause) or self.has("supposing", clause):
                return
            if _ASKS.search(clause) or _ANOTHER_ACTOR.search(clause):
                continue
            if _DONE.fullmatch(clause):
                yield Statement(*span, "do", voice="passive")
            elif _PASSING.search(clause) and not self.has("unasserted", clause):
                yield Statement(*span, "pass", ("test",), voice="passive")
            else:
                written = sentence.text[found.start() : found.end()]
                carried = (
                    before
                    if clause.startswith("且") or found.string[: found.start()].endswith("并")
                    else None
                )
                before = self._read(clause, written, span, carried)
                yield from filter(None, [before])

    def _read(
        self, clause: str, written: str, span: tuple[int, int], carried: Statement | None
    ) -> Statement | None:
        for word in self._word.finditer(clause):
            action, lead, rest = (
                self.verbs.get(word[0]),
                clause[: word.start()],
                clause[word.end() :],
            )
            if not action or action in READING_VERBS or _GOES_ON.match(rest):
                continue
            is_marked = _BEFORE.search(lead.rstrip()) or _AFTER.match(rest.rstrip())
            if not (is_marked or (carried and not lead)) or self.has("unasserted", lead):
                continue
            # In 已把退款发给您, the first word that could be a verb is the object.
            following = self._word.match(rest)
            if self.has("negated_after", rest) or (
                re.search("[把将的]", lead[-1:]) and following and following[0] in self.verbs
            ):
                continue
            voice: Voice = "own" if _OWN.search(lead + rest[:2]) else "passive"
            if voice == "passive" and (
                _HISTORY.search(lead) or "：" in lead[-4:] or ":" in lead[-4:]
            ):
                voice = "state"
            nouns = [] if rest.startswith(("到", "给", "至")) else self.nouns_in(rest)
            count = _COUNT.search(clause)
            return statement_of(
                span,
                re.sub(r"[^\x00-\x7f元]", " ", written),
                action,
                word[0],
                (nouns or self.nouns_in(lead))[-2:],
                carried.voice if carried else voice,
                int(self.locale.numbers(count[1])[0]) if count else None,
                recap="之前" in lead or "刚才" in lead,
            )
        return None


LANGUAGE = Chinese()
