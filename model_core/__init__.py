"""What training, export and serving share. Only `network` and `torch_runtime` import torch."""

import os

# torch would send some small CUDA products to Triton, which needs a C compiler. It reads this on import.
os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")

__version__ = "0.1.0"
