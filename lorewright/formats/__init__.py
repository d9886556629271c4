"""Other programs' files, read and written without losing what we do not understand."""
