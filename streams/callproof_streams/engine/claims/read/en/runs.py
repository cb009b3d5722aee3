"""English for "the tests pass", "it builds" and "lint is clean"."""

import re
from collections.abc import Iterator

from callproof_streams.engine.claims.concepts import words
from callproof_streams.engine.claims.model import Statement
from callproof_streams.engine.claims.read.language import Language
from callproof_streams.engine.claims.read.prose import Sentence, lower

RUN_WORDS = words(
    "pass passes passed passing green clean cleanly succeeds succeeded successful compiles builds "
    "lint typecheck tsc mypy typescript"
)
_KINDS = {
    "test": r"tests?|test suite|suite|specs?|test cases|pytest",
    "typecheck": r"type[- ]?check(?:s|ing|er)?|mypy|pyright|tsc|types",
    "lint": r"lint(?:er|ers|ing)?|eslint|ruff|clippy|vet",
    "build": r"builds?|compilation",
}
_SUBJECT = "|".join(_KINDS.values())
_GOOD = re.compile(
    rf"(?<![\w/.-])(?P<subjects>(?:{_SUBJECT})"
    rf"(?:(?:, |,? and | \+ | & |/)(?:the |all )?(?:\w+ )?(?:{_SUBJECT})){{0,4}})"
    r"(?P<between>[\s:*—–(-]++(?:(?:are|is|now|all|still|both|also|have|has|checks?|runs?|ran"
    r"|again|\d[\d,]*+(?:/\d++)?|✅)[\s:*]++){0,4})"
    r"(?:pass(?:es|ed|ing)?(?! (?:an?|the|in(?! \d)|it|this|that|through|to)\b)"
    r"|green|clean(?:ly)?(?! up)|succe(?:eds|eded|ssful(?:ly)?))\b"
    r"|(?P<builds>(?:compiles|builds) (?:cleanly|successfully|fine|without (?:any )?errors|and\b))"
    r"|\bno (?P<faultless>type(?:script)?|lint(?:ing|er)?|build|compil\w+) errors\b"
)
_FAULTLESS = {"ty": "typecheck", "li": "lint", "bu": "build", "co": "build"}
_CLAUSE_START = re.compile(r".*(?:[;:—–(]|, (?:and |but |so )?| - | and (?=all |the ))", re.DOTALL)
_COUNT = re.compile(r"(?<![\w.#/-])(\d[\d,]{0,8})(?:/\d+)?(?![\w.:%-])")
_PLAIN = words("all the every now and both full whole entire still of test existing 100 good great")
_DOUBTED = re.compile(r"\b(?:on (?:main|master|ci)|in ci|before|previously|if|when|once|only)\b")


def read_runs(sentence: Sentence, language: Language) -> Iterator[Statement]:
    text = lower(sentence.text)
    if text.rstrip().endswith("?"):
        return
    for found in _GOOD.finditer(text):
        before = text[max(0, found.start() - 200) : found.start()]
        clause = _CLAUSE_START.match(before)
        lead = before[clause.end() if clause else 0 :]
        plan = language.has("unasserted", lead) or re.match(r"\W*(?:if|once|when|to)\b", before)
        if plan or _DOUBTED.search(text, found.end(), found.end() + 24):
            continue
        named = re.findall("[a-z]+", lead)[-4:]
        count = _COUNT.search(f"{' '.join(lead.split()[-4:])} {found['between'] or ''}")
        start = found.start() - len(lead.lstrip(" *#✅") if len(lead) < 40 else "")
        for kind in _kinds(found):
            tests = kind == "test"
            qualifiers = [word for word in named if word not in _PLAIN]
            qualifiers += ["one"] * (found["subjects"] == "test")
            yield Statement(
                sentence.start + start,
                sentence.start + found.end(),
                "pass",
                (kind,),
                count=int(count[1].replace(",", "")) if count and tests else None,
                voice="passive",
                qualifiers=tuple(qualifiers) if tests else (),
            )


def _kinds(found: re.Match[str]) -> list[str]:
    if found["subjects"]:
        subjects = found["subjects"]
        return [kind for kind, named in _KINDS.items() if re.search(rf"\b(?:{named})\b", subjects)]
    return ["build" if found["builds"] else _FAULTLESS[found["faultless"][:2]]]
