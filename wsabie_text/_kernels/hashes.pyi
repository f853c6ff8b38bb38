class Table:
    size: int
