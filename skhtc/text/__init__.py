"""X: checking it, and turning it into features, tokens or vectors."""
