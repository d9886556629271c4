"""The activation check, which says whether SillyTavern would put an entry into a prompt."""
