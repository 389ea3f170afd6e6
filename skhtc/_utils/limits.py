"""The largest inputs that are accepted, each well above real use."""

MAX_DEPTH = 100
MAX_NODES = 1_000_000
# In a tree this is at most nodes x depth; only a densely linked DAG comes near it.
MAX_ANCESTOR_PAIRS = 50_000_000
MAX_TEXT_LENGTH = 20_000_000
MAX_FILE_BYTES = 200_000_000
