"""Running tool calls: the allow-list, scheduling, isolation, the ledger and metrics."""
