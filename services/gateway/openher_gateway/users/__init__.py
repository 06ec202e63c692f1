"""Who a user is, their settings, and their data as a whole."""
