"""JMESPath with a few more functions. An expression sees only the data it is given, and always ends."""
