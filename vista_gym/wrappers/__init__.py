"""Gymnasium wrappers, each of which is also a name in `vista_gym`."""
