"""One module for each producer."""
