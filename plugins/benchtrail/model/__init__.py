"""The domain, with no I/O. Each rule lives here once."""
