"""Finds statements that an action was completed, and judges them against the calls made."""

from callproof_streams.engine.claims.decide import judge
from callproof_streams.engine.claims.model import (
    ClaimExtractor,
    Judgement,
    PastCall,
    Reason,
    ResultReading,
    Scene,
    Statement,
    ToolProfile,
)
from callproof_streams.engine.claims.observe.status import read_result
from callproof_streams.engine.claims.observe.tools import profile_tool
from callproof_streams.engine.claims.read.extractor import LexiconExtractor

__all__ = [
    "ClaimExtractor",
    "Judgement",
    "LexiconExtractor",
    "PastCall",
    "Reason",
    "ResultReading",
    "Scene",
    "Statement",
    "ToolProfile",
    "judge",
    "profile_tool",
    "read_result",
]
