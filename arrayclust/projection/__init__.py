"""Principal components, and the columns that dominate them."""
