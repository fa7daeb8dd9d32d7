"""Learning a model: its first form, mining, the loss and the solver."""
