"""The tool loop: a state machine that does no I/O, its two drivers, and the stream accumulator."""
