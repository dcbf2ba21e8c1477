"""argguard in front of a framework's tools. Import the module for your framework."""

__all__: list[str] = []
