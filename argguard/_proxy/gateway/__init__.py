"""`argguard serve`: the transports' exchange behind an HTTP server."""
