"""One module per command. Each exports it as `command`."""
