"""Guarding the calls in HTTP bodies: the core of the transports, the middleware and the gateway."""
