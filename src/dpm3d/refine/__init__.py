"""The second stage: heads on the features of each candidate's crop."""
