"""Keeps tables in any SQL database equal to the history."""
