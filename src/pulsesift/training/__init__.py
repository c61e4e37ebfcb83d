"""Networks, losses, training sets and export: the only package that imports PyTorch."""
