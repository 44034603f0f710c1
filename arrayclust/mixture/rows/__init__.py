"""The rows that a mixture is fitted to: samples, and what numeric and mixed rows each need."""
