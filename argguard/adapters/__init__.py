"""argguard in front of a framework's tools. Import the module for your framework."""

from argguard._proxy.policy import AdapterOptions

__all__ = ["AdapterOptions"]
