"""The client's half of blame: it reads the files and asks git, and the daemon matches the lines."""
