"""ARC-AGI-3 games as Gymnasium environments. Importing this package loads no engine."""
