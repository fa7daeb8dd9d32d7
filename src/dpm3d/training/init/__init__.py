"""The initial model: mixture components, root filters and parts."""
