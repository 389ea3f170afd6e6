"""Reading taxonomy files: a format's library gives records, and one step finds how they relate."""
