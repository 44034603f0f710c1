"""Reading a mixture's table and arguments, and refusing what cannot be fitted."""
