"""The compiled inner loops: correlation, the distance transform and peak finding."""
