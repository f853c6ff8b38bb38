"""The page that `wsabie eval --report` writes. Nothing here is public."""
