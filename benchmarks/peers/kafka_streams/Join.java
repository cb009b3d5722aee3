import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Properties;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.message.BinaryMessageDecoder;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** Kafka Streams: a cached in-memory store, with a changelog, exactly once. */
public class Join {
  static final List<String> INPUTS =
      List.of("model-output", "tool-request", "execution-start", "execution-end", "verification");
  static final ObjectMapper JSON = new ObjectMapper();

  public static class Call {
    public String call_id, tool, outcome;
    public Long requested_at, started_at, ended_at, verified_at;

    boolean joined() {
      return requested_at != null && ended_at != null;
    }
  }

  static class Joiner extends ContextualFixedKeyProcessor<String, GenericRecord, Call> {
    @Override
    public void process(FixedKeyRecord<String, GenericRecord> record) {
      KeyValueStore<String, Call> calls = context().getStateStore("calls");
      GenericRecord event = record.value();
      String key = record.key() + "/" + event.get("call_id");
      Call call = calls.get(key);
      if (call == null) call = new Call();
      boolean wasJoined = call.joined();
      call.call_id = event.get("call_id").toString();
      call.tool = event.get("tool").toString();
      Long at = (Long) event.get("occurred_at");
      switch (event.getSchema().getName()) {
        case "ToolRequest" -> {
          if (event.get("phase").toString().equals("arguments_done")) call.requested_at = at;
        }
        case "ExecutionStart" -> call.started_at = at;
        case "ExecutionEnd" -> {
          call.ended_at = at;
          call.outcome = event.get("outcome").toString();
        }
        default -> call.verified_at = at;
      }
      calls.put(key, call);
      if (call.joined() && !wasJoined) context().forward(record.withValue(call));
    }
  }

  public static void main(String[] args) throws IOException {
    String brokers = args[0], prefix = args[1], group = args[2];
    Serde<Call> callSerde =
        Serdes.serdeFrom(
            (topic, call) -> unchecked(() -> JSON.writeValueAsBytes(call)),
            (topic, bytes) -> unchecked(() -> JSON.readValue(bytes, Call.class)));

    StreamsBuilder builder = new StreamsBuilder();
    builder.addStateStore(
        Stores.keyValueStoreBuilder(
                Stores.inMemoryKeyValueStore("calls"), Serdes.String(), callSerde)
            .withCachingEnabled());
    KStream<String, GenericRecord> events = null;
    for (String topic : INPUTS) {
      File file = new File(System.getProperty("schemas"), topic + ".v2.avsc");
      var decoder =
          new BinaryMessageDecoder<GenericRecord>(
              GenericData.get(), new Schema.Parser().parse(file));
      KStream<String, GenericRecord> input =
          builder.stream(prefix + topic, Consumed.with(Serdes.String(), Serdes.ByteArray()))
              .mapValues(bytes -> unchecked(() -> decoder.decode(bytes)));
      events = events == null ? input : events.merge(input);
    }
    events
        .filter((conversation, event) -> event.hasField("call_id"))
        .processValues(Joiner::new, "calls")
        .to(group + "-joined", Produced.with(Serdes.String(), callSerde));

    Properties config = new Properties();
    config.put(StreamsConfig.APPLICATION_ID_CONFIG, group);
    config.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, brokers);
    config.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
    // As often as the worker. The default, 100 ms, would cost it speed.
    config.put(StreamsConfig.COMMIT_INTERVAL_MS_CONFIG, 500);
    config.put(StreamsConfig.STATE_DIR_CONFIG, "state");
    config.put(StreamsConfig.producerPrefix("compression.type"), "lz4");
    new KafkaStreams(builder.build(), config).start();
  }

  interface Io<T> {
    T run() throws IOException;
  }

  static <T> T unchecked(Io<T> io) {
    try {
      return io.run();
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
