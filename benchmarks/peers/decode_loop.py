"""confluent-kafka and fastavro: reads and decodes, and does nothing else."""

import sys

from confluent_kafka import Consumer

from benchmarks.peers.job import INPUTS, decoder


def main(brokers: str, prefix: str, group: str) -> None:
    decoders = {prefix + topic: decoder(topic) for topic in INPUTS}
    consumer = Consumer(
        {
            "bootstrap.servers": brokers,
            "group.id": group,
            "auto.offset.reset": "earliest",
            # Its progress is read from its commits.
            "auto.commit.interval.ms": 100,
            # By default it rests for a second whenever its queue has filled.
            "fetch.queue.backoff.ms": 10,
        }
    )
    consumer.subscribe(list(decoders))
    while True:
        for message in consumer.consume(1000, 0.1):
            decoders[message.topic()](message.value())


if __name__ == "__main__":
    main(*sys.argv[1:])
