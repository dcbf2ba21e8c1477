"""Making JSON values for a target from a sequence of small choices."""
