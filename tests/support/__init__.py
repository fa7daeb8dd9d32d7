"""Random models and pictures, and the slow, obvious version of each kernel."""
