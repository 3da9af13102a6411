"""The network of both papers, in torch. docs/models.md maps its modules to their equations."""
