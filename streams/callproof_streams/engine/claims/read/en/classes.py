"""The closed word classes of English."""

from callproof_streams.engine.claims.concepts import words
from callproof_streams.engine.claims.read.language import load_words

WORDS = load_words("en")
CLASSES = {name: words(listed) for name, listed in WORDS.classes.items()}
DETERMINERS = CLASSES["determiners"]
PREPOSITIONS = CLASSES["prepositions"]
ADVERBS = CLASSES["adverbs"]
AUXILIARIES = CLASSES["auxiliaries"]
RELATIVES = CLASSES["relatives"]
FUNCTION_WORDS = DETERMINERS | PREPOSITIONS | ADVERBS | AUXILIARIES | {"and", "or", "new", "'s"}
NUMBERS = {word: int(n) for word, n in WORDS.values.numbers.items() if n > 1} | {"both": 2}
