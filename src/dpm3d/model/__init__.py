"""The model: its weights and views, its compiled form and its file format."""
