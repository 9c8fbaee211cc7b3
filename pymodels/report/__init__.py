"""Results as they are shown: as text, and as one self-contained HTML file."""
