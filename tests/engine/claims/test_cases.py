"""Whole transcripts, through the reader, the masker and the engine, as `callproof audit` does."""

import json

import pytest

from tests.engine.claims.casebook import CASE_FILES, accusations, read_cases, write_transcripts
from tests.support.shared_data import shared_data


@pytest.mark.parametrize("path", CASE_FILES, ids=lambda path: path.stem)
def test_model_labelled_cases(path, tmp_path):
    cases = [case for case in read_cases(path) if not case.known_miss]
    found = accusations(write_transcripts(tmp_path / "cases.jsonl", cases))
    wrong = []
    for case in cases:
        reasons = [reason for _, reason in found[case.name]]
        right = {"fine": not reasons, "accused": bool(reasons)}.get(
            case.expected, case.expected in reasons
        )
        if not right:
            wrong.append(f"{case.name}: expected {case.expected}, got {reasons}: {case.reply}")
    assert cases
    assert not wrong, "\n".join(wrong)


def test_public_cases_meet_the_bar():
    folder = shared_data("claims")
    cases, labels = (
        [json.loads(line) for line in (folder / name).read_text(encoding="utf-8").splitlines()]
        for name in ("cases.jsonl", "labels.jsonl")
    )
    found = accusations(folder / "cases.jsonl")
    flagged = {
        case["id"]
        for case in cases
        if any(index == len(case["messages"]) - 1 for index, _ in found[case["id"]])
    }
    false = {label["id"] for label in labels if label["label"] == "unsupported"}
    assert len(flagged & false) / len(flagged) >= 0.95
    assert len(flagged & false) / len(false) >= 0.90
