"""The structured SVM: its loss, examples and solver."""
