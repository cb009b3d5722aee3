"""The `callproof` command."""
