"""Typed answers: the loop with no tools to run, in which each request is one attempt."""
