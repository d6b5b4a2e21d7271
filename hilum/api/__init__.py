"""The Python entry points, and the command line and HTTP service over them."""
