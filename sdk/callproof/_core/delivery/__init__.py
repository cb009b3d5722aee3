"""From the agent's thread to Kafka, a gateway or a file, without waiting for the network.

    agent -> queue -> writer thread (check, mask) -> spool -> sender thread (Avro) -> Kafka

Every event passes through the spool and leaves it once Kafka has acknowledged it, so an outage
takes no other path than a good day does.
"""

from callproof._core.delivery.pipeline import Pipeline

__all__ = ["Pipeline"]
