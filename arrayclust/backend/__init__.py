"""Where work runs, and the little that the Array API lacks."""
