"""What every layer shares. Nothing here imports another part of archbook.

- `errors.py`: the errors that a user can mend.
- `notes.py`: `Note` and `Message`, the two ways to tell the reader something.
- `choices.py`: `Decisions`, the record of every guess and of every row that was left out.
- `privacy.py`: what may be shown of a user's logs.
- `phrases.py`: counts and lists, as they read in a sentence.
- `writing.py`: writing a file in one step.
- `progress.py` and `terminal.py`: output to a terminal.
"""
