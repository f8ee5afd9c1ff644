"""What the person sees and what waits on them, for the page and the terminal alike."""
