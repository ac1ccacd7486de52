"""Random changes to pictures that gradients pass through, twice over."""
