"""JSON Schema: compiling, closing, checking, and explaining a failure."""
