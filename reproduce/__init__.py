"""The papers' experiments, run with dpm3d. See README.md in this folder."""
