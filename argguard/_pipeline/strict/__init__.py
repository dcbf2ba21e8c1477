"""Stage 3, parse strictly: RFC 8259 and no more, with exact numbers and no suspect strings."""
