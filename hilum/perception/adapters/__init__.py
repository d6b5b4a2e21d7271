"""Detectors made from other libraries' models."""
