"""Calls that a model wrote as text, in any dialect."""
