"""Breaks a real pipeline on purpose, and checks what it stored. `make faults` runs all of it."""
