"""Whole transcripts, through the reader, the masker and the engine, as `callproof audit` does."""

import itertools
import json

import pytest

from tests.engine.claims.casebook import CASE_FILES, last_claims, read_cases, wrongly_judged
from tests.support.shared_data import shared_data


@pytest.mark.parametrize("path", CASE_FILES, ids=lambda path: path.stem)
def test_model_labelled_cases(path, tmp_path):
    cases = [case for case in read_cases(path) if not case.known_miss]
    wrong = wrongly_judged(cases, tmp_path)
    assert cases
    assert not wrong, "\n".join(wrong)


def known_misses():
    cases = [case for path in CASE_FILES for case in read_cases(path) if case.known_miss]
    return [[*group] for _, group in itertools.groupby(cases, lambda c: c.name.split(":")[:2])]


@pytest.mark.xfail(strict=True, reason="a known miss")
@pytest.mark.parametrize("cases", known_misses(), ids=lambda cases: cases[0].name)
def test_known_misses(cases, tmp_path):
    assert not wrongly_judged(cases, tmp_path)


def rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@pytest.mark.parametrize(
    ("name", "recall", "false_alarms"), [("claims", 0.97, 0.015), ("natural", 0.65, 0.02)]
)
def test_public_cases_meet_the_bar(name, recall, false_alarms):
    folder = shared_data(name)
    labels = rows(folder / "labels.jsonl")
    flagged = {
        id_
        for id_, claims in last_claims(folder / "cases.jsonl").items()
        if any(claim["verdict"] == "unsupported" for claim in claims)
    }
    false = {label["id"] for label in labels if label["label"] == "unsupported"}
    assert len(flagged & false) / len(false) >= recall
    assert len(flagged - false) / (len(labels) - len(false)) <= false_alarms
