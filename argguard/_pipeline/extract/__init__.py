"""What stands where in a reply: its layout, its word cues, and which value is the answer."""
