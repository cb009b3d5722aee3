"""Joins facts into calls, and keeps the calls in order."""
