"""From pixels to grids of feature cells at every scale."""
