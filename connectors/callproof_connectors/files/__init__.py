"""Transcript and event files, read into events for `audit` and `replay`."""
