"""The pipeline in one process, with an SQLite file in place of Kafka."""
