"""The whole pipeline in one process, with scripted agents to feed it."""
