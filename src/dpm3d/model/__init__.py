"""What a model is: its weights and views, the stars that it gives the engine, and its file."""
