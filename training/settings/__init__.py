"""What a training can be told: its settings, their presets, and where they come from."""
