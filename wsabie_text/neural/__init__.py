"""Training through WARP with PyTorch."""
