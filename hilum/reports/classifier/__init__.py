"""Classifying whole reports by their words and the ontology's concepts.

Training needs scikit-learn; a trained `model.Classifier` needs only NumPy and polars.
"""
