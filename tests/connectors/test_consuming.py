from dataclasses import replace

from confluent_kafka import Producer

from callproof_connectors.kafka.consuming import RecordConsumer
from callproof_schemas.codec import Codec
from callproof_schemas.errors import RegistryError
from tests.support.storage import conversation
from tests.support.topic_io import publish
from tests.support.waiting import wait_for


def call(name):
    return conversation(name)[1]


def take(consumer, count):
    names = []

    def enough():
        names.extend(each.record["conversation_id"] for each in consumer.poll(timeout=0.1).records)
        return len(names) >= count

    wait_for(enough, f"{count} records")
    return sorted(names)


def test_only_committed_work_is_skipped_after_a_restart(kafka):
    publish(kafka, [call("done")])
    with RecordConsumer(kafka, ["calls"], group=kafka.topic("g")) as consumer:
        assert take(consumer, 1) == ["done"]
        consumer.commit()
        publish(kafka, [call("unfinished")])
        assert take(consumer, 1) == ["unfinished"]
        assert sum(consumer.lag().values()) == 1
    with RecordConsumer(kafka, ["calls"], group=kafka.topic("g")) as consumer:
        assert take(consumer, 1) == ["unfinished"]


def test_aborted_records_are_not_seen_and_leave_no_lag(kafka):
    producer = Producer(kafka.producer_config() | {"transactional.id": kafka.topic("t")})
    producer.init_transactions()
    for name, end in (("kept", producer.commit_transaction), ("no", producer.abort_transaction)):
        producer.begin_transaction()
        producer.produce(kafka.topic("calls"), Codec().encode(call(name)), "key")
        producer.flush()
        end()

    with RecordConsumer(kafka, ["calls"], group=kafka.topic("g")) as consumer:
        assert take(consumer, 1) == ["kept"]

        def caught_up():
            assert not consumer.poll(timeout=0.1).records
            consumer.commit()
            return consumer.lag() == {("calls", 0): 0, ("calls", 1): 0}

        wait_for(caught_up, "the lag to reach 0")


def test_records_wait_for_the_registry_and_are_not_committed_meanwhile(kafka, monkeypatch):
    def registry_is_down(*_):
        raise RegistryError("connection refused")

    publish(kafka, [call("a"), call("b")])
    with RecordConsumer(kafka, ["calls"], group=kafka.topic("g")) as consumer:
        monkeypatch.setattr(Codec, "decode", registry_is_down)
        wait_for(lambda: not any(consumer.poll(timeout=0.1)) and consumer.problem, "the problem")
        consumer.commit()
        assert consumer.problem == "connection refused"
        assert sum(consumer.lag().values()) == 2

        publish(kafka, [call("c")])
        monkeypatch.undo()
        assert take(consumer, 3) == ["a", "b", "c"]
        assert consumer.problem is None


def test_a_missing_topic_is_a_problem(kafka):
    with RecordConsumer(replace(kafka, topic_prefix="absent."), ["calls"], group="g") as consumer:
        assert consumer.lag() is None
        assert consumer.problem == "no such topics: absent.calls"
