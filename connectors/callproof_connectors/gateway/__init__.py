"""The HTTP gateway: OTLP spans and logs, and events as JSON, into Kafka."""
