"""Radiology reports: text -> sentences -> mentions -> labels."""
