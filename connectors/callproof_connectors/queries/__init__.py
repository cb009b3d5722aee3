"""What ClickHouse holds, read for `callproof show`, the demo, the API and the pages."""
