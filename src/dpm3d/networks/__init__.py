"""Frozen pretrained networks: their weights, their ONNX graphs and the sessions that run them."""
