"""Pure functions and tables. They take input and `now`, and touch no socket, disk or clock."""
