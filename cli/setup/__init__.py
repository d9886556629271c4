"""Installing Lorewright into SillyTavern, and running it under SillyTavern's server plugin."""
