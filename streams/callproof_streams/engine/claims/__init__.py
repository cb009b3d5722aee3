"""Finds statements that an action was completed, and judges them against the calls made."""

from callproof_streams.engine.claims._extractor import LexiconExtractor
from callproof_streams.engine.claims._judge import judge
from callproof_streams.engine.claims._results import read_result
from callproof_streams.engine.claims._tools import profile_tool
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
