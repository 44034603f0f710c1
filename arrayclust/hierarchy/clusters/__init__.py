"""The sets of clusters that the merge loop searches and merges."""
