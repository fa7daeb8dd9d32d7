"""Geometry recovered from detections."""
