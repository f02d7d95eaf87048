"""The local web app: a JSON interface to a library, and the pages that use it."""
