"""Other tools' model files, read without running anything in them."""
