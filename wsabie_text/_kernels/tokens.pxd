# A token stream is UTF-8 in which each token is followed by one of these bytes. UTF-8 never
# uses them, so a token may hold any character.
cdef enum:
    STOP = 0xFD   # punctuation or the end of the document follows: no pair spans it
    GLUE = 0xFE   # a character of an unspaced script, and the next one follows directly
    SPACE = 0xFF
