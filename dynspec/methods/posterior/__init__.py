"""Draws from a posterior, whichever task made them: their numbers and their figures."""
