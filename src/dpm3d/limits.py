"""The largest inputs accepted. Each is checked before the work that it would make."""

MAX_PIXELS = 120_000_000
MAX_MESH_FACES = 5_000_000
MAX_MESH_BYTES = 500_000_000
MIN_LENGTH, MAX_LENGTH = 1e-6, 1e4
"""Of an object, in metres."""
MAX_VIEWS = 360
MAX_PARTS = 64
MAX_FILTERS = 5000
"""Search holds the responses of all filters at once, which takes about 0.4 MB for each."""
MAX_FILTER_SIDE = 64
MAX_CELL = 32
MAX_SCALE = 4
MAX_CHANNELS = 1024
MAX_MODEL_BYTES = 500_000_000
MAX_CALIBRATION_BYTES = 5_000_000
MAX_ANNOTATION_BYTES = 1_000_000_000
