"""Seeded campaigns against a parser or a tool, with the smallest input for each failure."""
