"""The ways to keep a covariance from collapsing."""
