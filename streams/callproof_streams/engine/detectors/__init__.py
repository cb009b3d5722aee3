"""Each detector reads facts through an `Questions` and returns findings. None keeps state.

Critical pages someone. It is for faults that the events prove and that a user would feel. A bare
deadline, or a pattern that normal behaviour can also make, is at most a warning.
"""
