"""What other software writes, read into parts and events. No I/O."""
