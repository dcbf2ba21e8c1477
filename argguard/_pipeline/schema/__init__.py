"""What a schema says about each place in a value. Every stage reads it."""
