"""Python targets: the schema that stands for a type, and building its value with pydantic."""
