"""The tool loop: a state machine that does no I/O, and its two drivers."""
