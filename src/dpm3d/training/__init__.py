"""From labelled photos, meshes or both to a model. Start at `api.train`, then `run` and `rounds`."""
