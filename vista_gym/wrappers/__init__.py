"""Gymnasium wrappers. Each is also a name in `vista_gym`."""
