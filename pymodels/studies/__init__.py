"""The demo, and the two case studies from Justin Bois's course BE/Bi 103 at Caltech."""
