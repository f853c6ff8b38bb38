"""The model file: its container, what it may hold, and the checks of one that is read."""
