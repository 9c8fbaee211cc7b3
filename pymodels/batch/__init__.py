"""Many fits at once: screens, their false discoveries and checkpoints, and calibration."""
