"""Linear algebra and moments that keep their digits at any offset and in any units."""
