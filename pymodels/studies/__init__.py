"""The demo, and the two case studies from Justin Bois's course BE/Bi 103 at Caltech."""

TUTORIAL = 'the tutorial "Model selection" of Justin Bois\'s course BE/Bi 103 at Caltech'
