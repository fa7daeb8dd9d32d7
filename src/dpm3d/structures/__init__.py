"""Boxes, viewpoints and the columns of labelled and detected objects."""
