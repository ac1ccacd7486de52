"""Model folders for other people: their pictures, conversion from other formats, and the Hub."""
