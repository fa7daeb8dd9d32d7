"""The second stage: heads on the features of each proposal's crop."""
