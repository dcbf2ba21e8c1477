"""Coverage-guided campaigns against argguard's own readers. See docs/architecture.md."""
