"""Servers and clients for the tests. `conftest.py` hands them out as fixtures."""
