"""Rules for a server, a folder of skills and a question file."""
