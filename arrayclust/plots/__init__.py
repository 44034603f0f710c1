"""Pictures. Only `heatmap` and `scatter` are imported before one is drawn, without matplotlib."""
