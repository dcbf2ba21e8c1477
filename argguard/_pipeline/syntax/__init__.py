"""Finding the value in a reply and rewriting it as strict JSON, or naming why not."""
