"""Which clusters to search in a round, and which merges are then certain, for each linkage."""
