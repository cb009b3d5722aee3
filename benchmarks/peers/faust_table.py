"""Faust with an agent and a Table: in memory, with a changelog, at least once."""

import sys
from typing import Any

import faust

from benchmarks.peers.job import INPUTS, decoder, join


def main(brokers: str, prefix: str, group: str) -> None:
    decoders = {prefix + topic: decoder(topic) for topic in INPUTS}
    app = faust.App(
        group,
        broker=f"kafka://{brokers}",
        store="memory://",
        topic_partitions=4,
        web_enabled=False,
        producer_compression_type="lz4",
    )
    events = app.topic(*decoders, key_serializer="raw", value_serializer="raw")
    joined = app.topic(f"{group}-joined", key_serializer="raw")
    calls = app.Table("calls", default=dict)

    @app.agent(events)
    async def join_calls(stream: Any) -> None:
        async for each in stream.events():
            event = decoders[each.message.topic](each.value)
            if "call_id" in event:
                key = f"{event['conversation_id']}/{event['call_id']}"
                call = calls[key]
                is_complete = join(call, event)
                calls[key] = call
                if is_complete:
                    await joined.send(key=each.key, value=call)

    faust.Worker(app, loglevel="warning").execute_from_commandline()


if __name__ == "__main__":
    main(*sys.argv[1:])
