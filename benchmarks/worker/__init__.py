"""The worker's speed, latency and memory on real Kafka. `docs/guarantees.md` has the method."""
