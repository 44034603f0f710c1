"""What a fit has to tell its user. Inner code returns notes, and only a public call warns of them.

Python's warning filters belong to the whole process, so silencing an inner call's warnings would
silence other threads too.
"""

import contextlib
import os
import sys
import warnings
from enum import Enum, auto
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

Made = TypeVar("Made")

_OUR_FILES = (f"{Path(__file__).parents[1]}{os.sep}", contextlib.__file__)


class Topic(Enum):
    """What a note is about, for code that passes on only some."""

    CONVERGENCE = auto()
    SIZE = auto()
    COMPONENTS = auto()
    DEGENERACY = auto()


class Note(NamedTuple):
    topic: Topic
    text: str


class Noted(NamedTuple, Generic[Made]):
    """A fit, with the notes that nobody has been warned of yet."""

    fit: Made
    notes: list[Note]

    def announced(self, category: type[Warning] = UserWarning) -> Made:
        """The fit, after a warning for each note."""
        for note in self.notes:
            warn(note.text, category)
        return self.fit


def warn(text: str, category: type[Warning] = UserWarning) -> None:
    """Warn, pointing at the user's own line however deep the call is."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_OUR_FILES):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, category, stacklevel=level)
