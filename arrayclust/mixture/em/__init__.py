"""EM: from a start to the nearest optimum."""
