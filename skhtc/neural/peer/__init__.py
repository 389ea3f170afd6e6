"""PeerHTC: peer-label assisted hierarchical text classification."""
