"""The part that runs inside the sandbox, as the top-level package `guest`.

It can import only itself and the standard library, and imports little, because every run pays for that.
"""
