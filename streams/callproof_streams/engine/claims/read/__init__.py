"""Text in, claims and intents out. The only code that knows a language."""
