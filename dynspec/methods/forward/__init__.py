"""From parameter values to trajectories, predictions, measurements and the likelihood."""
