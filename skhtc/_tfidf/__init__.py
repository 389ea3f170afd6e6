"""From texts and tables to sparse TF-IDF features."""
