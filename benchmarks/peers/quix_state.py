"""Quix Streams with state: RocksDB, with a changelog, exactly once."""

import sys
from functools import reduce

from quixstreams import Application, State
from quixstreams.models import Deserializer, SerializationContext

from benchmarks.peers.job import INPUTS, Fields, decoder, join


class Avro(Deserializer):
    def __init__(self, topic: str) -> None:
        super().__init__()
        self._decode = decoder(topic)

    def __call__(self, value: bytes, ctx: SerializationContext) -> Fields:
        return self._decode(value)


def join_call(event: Fields, state: State) -> Fields | None:
    # State belongs to the message's key, which is the conversation.
    call = state.get(event["call_id"], {})
    is_complete = join(call, event)
    state.set(event["call_id"], call)
    return call if is_complete else None


def main(brokers: str, prefix: str, group: str) -> None:
    app = Application(
        broker_address=brokers,
        consumer_group=group,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        producer_extra_config={"compression.type": "lz4"},
    )
    inputs = [app.dataframe(app.topic(prefix + t, value_deserializer=Avro(t))) for t in INPUTS]
    (
        reduce(lambda left, right: left.concat(right), inputs)
        .filter(lambda event: "call_id" in event)
        .apply(join_call, stateful=True)
        .filter(lambda call: call is not None)
        .to_topic(app.topic(f"{group}-joined"))
    )
    app.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
