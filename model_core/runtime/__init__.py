"""The step interface, and its ONNX Runtime backend."""

import os

# ONNX Runtime's published builds send usage events to Microsoft unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
