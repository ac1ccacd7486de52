"""Backbones, metrics, protocols and the leaderboard."""
