"""Training a pyramid network on labelled images."""
