"""The provider APIs. Apart from `clients`, nothing here does I/O or imports an SDK."""
