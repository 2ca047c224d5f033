"""One module a command. This is the only wiring, and every front end shares it."""
