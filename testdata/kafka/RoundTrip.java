import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Scanner;
import java.util.Set;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * usage: RoundTrip BROKER. For each topic named on stdin it creates the topic if it is
 * new, produces 1,000 records, and prints how many different ones the topic then holds.
 */
public class RoundTrip {
  public static void main(String[] args) throws Exception {
    Map<String, Object> broker = Map.of("bootstrap.servers", args[0], "enable.metrics.push", false);
    var topics = new Scanner(System.in);
    for (int round = 0; topics.hasNext(); round++) {
      String topic = topics.next();
      try (var admin = Admin.create(broker)) {
        if (!admin.listTopics().names().get().contains(topic)) {
          admin.createTopics(List.of(new NewTopic(topic, 3, (short) 1))).all().get();
        }
      }
      Set<String> sent = new HashSet<>();
      try (var producer = new KafkaProducer<>(broker, new StringSerializer(), new StringSerializer())) {
        for (int i = 0; i < 1000; i++) {
          String value = round + "/" + i;
          sent.add(value);
          producer.send(new ProducerRecord<>(topic, value, value));
        }
      }
      System.out.println(topic + " " + consume(args[0], topic, "group" + round, sent).size());
    }
  }

  /** Reads from the start, in a group, until all of wanted have come. */
  static Set<String> consume(String broker, String topic, String group, Set<String> wanted) {
    Map<String, Object> settings = Map.of(
        "bootstrap.servers", broker, "enable.metrics.push", false, "group.id", group, "auto.offset.reset", "earliest");
    Set<String> got = new HashSet<>();
    try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
      consumer.subscribe(List.of(topic));
      while (!got.containsAll(wanted)) {
        consumer.poll(Duration.ofSeconds(1)).forEach(record -> got.add(record.value()));
      }
    }
    return got;
  }
}
