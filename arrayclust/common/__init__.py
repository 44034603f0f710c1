"""What every layer needs and no array touches: argument checks, progress, the machine's limits."""
