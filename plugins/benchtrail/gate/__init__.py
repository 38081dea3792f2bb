"""The regression gate over a store: checking it, and the decisions that users make about what it finds."""
