"""Fitting and calibrating the second stage."""
