"""What training, export and serving share. Only `network` and `torch_runtime` import torch."""

__version__ = "0.1.0"
