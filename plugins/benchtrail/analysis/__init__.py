"""What the history says: statistics, comparisons and changes. Nothing here knows of files."""
