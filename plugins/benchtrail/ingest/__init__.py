"""From a scratch directory to a store: scan, read, name, and add what is new."""
