"""CFHAPNet, the network that screens folded candidates, and its training."""
