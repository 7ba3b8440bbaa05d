"""Where things are on disk, the user's settings, and safe ways to write. What the files mean is left to others."""
