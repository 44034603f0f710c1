"""Pictures, on matplotlib axes. Imported only when one is drawn."""
