"""Runs benchmarks: one with its sidecar, two revisions against each other, or a search among many."""
