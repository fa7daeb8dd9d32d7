"""Training images: gathered, checked, rendered and held out."""
