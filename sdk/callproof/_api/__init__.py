"""What an agent calls: thin handles on the state in `_core`."""
