"""Other programs as players: the ARC API server, its rules, and the `command` agent."""
