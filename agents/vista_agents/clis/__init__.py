"""Agents that play through the user's own coding CLI, with the VISTA tools and no others."""
