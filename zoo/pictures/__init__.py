"""DATA to uint8 arrays, and arrays to files."""
