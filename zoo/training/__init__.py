"""Runs, recipes, callbacks and fine-tuning."""
