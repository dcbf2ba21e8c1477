"""Writing a value as a model might. Nothing here comes from the repairer."""
