"""Playing against agents: the page, its server, and the terminal."""
