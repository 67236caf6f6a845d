"""The visual memory: every frame of every turn, without loss."""
