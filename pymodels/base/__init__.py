"""What every layer uses: errors, limits, files, names, progress and array types."""
