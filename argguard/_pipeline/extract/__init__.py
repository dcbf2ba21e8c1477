"""Stage 1, extract: what stands where in a reply, and which value is its answer."""
