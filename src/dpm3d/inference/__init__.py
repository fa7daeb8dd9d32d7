"""Detection: scoring a model over a feature pyramid, then box regression, the refiner and NMS."""
