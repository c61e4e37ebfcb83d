"""`results.sqlite`: what a folder's runs were asked, did and found. The tables and plots derive from it."""

from pulsesift.results.store.database import STORE, Store, open_store

__all__ = ["STORE", "Store", "open_store"]
