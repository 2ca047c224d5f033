"""Question files and skills: finding, reading and updating them."""
