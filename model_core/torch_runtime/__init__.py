"""The eager and TorchScript backends of the step interface."""
