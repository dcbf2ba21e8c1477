"""Replaying logs of what models wrote, in bounded memory."""
