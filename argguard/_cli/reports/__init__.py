"""What `fuzz` and `audit` found, laid out once and drawn for a terminal or a browser."""
