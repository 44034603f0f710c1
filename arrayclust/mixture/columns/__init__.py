"""How each column is read: as a category, or as a number on a scale that suits a normal curve."""
