"""Whole arguments and results in, observations out."""
