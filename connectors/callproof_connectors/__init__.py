"""ClickHouse, alerts, intake, transcripts and web pages."""
