"""Runs: one scored episode of one agent, in a folder from which it can be read and resumed."""
