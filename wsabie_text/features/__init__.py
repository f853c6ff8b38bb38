"""From what users pass in to numbers: an object becomes a sparse row, a label becomes an id."""
