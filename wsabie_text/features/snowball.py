"""Snowball's stemmers: in C where PyStemmer has a wheel, and else the same ones in Python."""

from importlib.util import find_spec

if find_spec("Stemmer"):
    from Stemmer import Stemmer

    def stem_words(words: list[bytes], language: str) -> list[bytes]:
        # Threads cannot share a Stemmer, and a new one costs less than a word. Its cache is off.
        return Stemmer(language, 0).stemWords(words)

else:
    from snowballstemmer import stemmer

    def stem_words(words: list[bytes], language: str) -> list[bytes]:
        stem = stemmer(language).stemWord
        return [stem(word.decode()).encode() for word in words]
