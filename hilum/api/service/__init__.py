"""The HTTP service and its page.

request -> guard -> routes -> a pool of worker processes -> calls -> the Python API
"""
