"""From raw text to a validated value, or to an error that a model can act on."""
