"""A loopback server that plays a model: one file renders replies for each API."""
