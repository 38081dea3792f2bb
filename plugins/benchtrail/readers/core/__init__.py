"""What all readers share: matching in logs, JSON documents and tables."""
