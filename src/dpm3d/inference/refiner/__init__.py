"""The second stage: an MLP on the features of each proposal's crop."""
