"""Benchmarks beyond ARC, as thin Gymnasium environments, and every suite's way of scoring."""
