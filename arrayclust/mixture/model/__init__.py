"""A mixture itself: its covariance models, its parameters, and what they give for any rows."""
