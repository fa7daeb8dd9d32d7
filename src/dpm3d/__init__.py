"""Find objects in photos and say which way they face."""
