"""Wrappers for the clients of model providers."""
