"""`openher doctor`: tries each part for real, and says how to fix what fails."""
