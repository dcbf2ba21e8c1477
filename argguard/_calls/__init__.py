"""Tool calls: their declarations, and the text dialects that models write them in."""
