"""A typed client for the daemon's REST API. It prints nothing."""
