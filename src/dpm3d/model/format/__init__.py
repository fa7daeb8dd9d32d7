"""Model files: dpm3d's own, and voc-release5's."""
