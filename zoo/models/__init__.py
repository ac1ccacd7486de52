"""Released models: their folders, their cards and the Hub."""
