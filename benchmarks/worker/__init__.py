"""The worker's speed, latency and memory on real Kafka. `docs/performance.md` has the method."""
