"""Guarding calls in HTTP bodies: the core of the transports and of the Anthropic middleware."""
