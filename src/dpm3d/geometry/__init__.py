"""Meshes, cameras and rendering, in the object frame: x forward, y to the left and z up."""
