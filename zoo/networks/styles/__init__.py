"""Generators that are steered layer by layer through styles, and their discriminator."""
