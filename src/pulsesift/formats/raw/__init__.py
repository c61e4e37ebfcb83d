"""Raw formats, one to a module. To add one, put a module here that defines a subclass of `RawFile`.

Every command imports all of them, so import heavy libraries inside the methods that use them.
"""
