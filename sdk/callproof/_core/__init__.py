"""Plain state, and the recorder that changes it and numbers events. Nothing here is public."""
