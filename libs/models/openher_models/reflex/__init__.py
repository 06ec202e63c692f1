"""Her gut feeling about a text, in any language and with no chat model."""

from openher_models.reflex.reading import Guess, Reflex, language_of

__all__ = ["Guess", "Reflex", "language_of"]
