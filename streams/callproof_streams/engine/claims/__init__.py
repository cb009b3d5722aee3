"""Finds what an agent claims, and judges it against the calls made."""

from callproof_streams.engine.claims.model import ClaimExtractor, Statement
from callproof_streams.engine.claims.read.extractor import LexiconExtractor

__all__ = ["ClaimExtractor", "LexiconExtractor", "Statement"]
