"""The part that runs inside the sandbox, as the top-level package `guest`.

It can import only itself, the standard library and, for a test file, pytest. Every run pays for each import.
"""
