"""Following objects from frame to frame, and combining what the frames say of each."""
