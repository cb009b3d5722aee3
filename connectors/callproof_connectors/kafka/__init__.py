"""Reading from Kafka and publishing to it, for the services and commands."""
