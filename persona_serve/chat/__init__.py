"""The playground's counterpart in a terminal."""
