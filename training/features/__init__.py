"""Images to feature vectors. Only `backbones` and `extraction` import torch."""
