"""OpenTelemetry spans and log records, read into steps."""
