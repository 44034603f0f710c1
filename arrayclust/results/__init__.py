"""What every result does: state its record, save, load, pickle, compare and print."""
