"""The engine that judges events, and the worker that feeds it from Kafka."""
