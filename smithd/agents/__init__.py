"""What puts smith inside an agent. All of it is a client of the daemon."""
