"""A schema in the form that each API takes."""
